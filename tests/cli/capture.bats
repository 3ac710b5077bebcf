#!/usr/bin/env bats
# shellcheck disable=SC2154 # helpers.bash sets the variables
load helpers

@test "a capture replays with its includes, wherever it is" {
	mkdir elsewhere
	echo 'ConstrainCores=no' >elsewhere/cgroup.conf
	echo "Include $PWD/elsewhere/cgroup.conf" >>cgroup.conf
	expected=$(on_node check --json || true && on_node map)
	on_node capture saved | grep 'before you share it'
	rm -r ./*.conf elsewhere
	mv saved moved
	equal "$(pinfold check --from moved --json || true && pinfold map --from moved)" "$expected"
}

@test "this machine replays as it is" {
	equal "$(pinfold map --conf slurm.conf --node n1)" "$(pinfold capture saved --conf slurm.conf --node n1 >/dev/null && pinfold map --from saved)"
}

@test "it overwrites nothing, and a damaged or later capture gets a message" {
	on_node capture saved
	rejects 'saved is not empty' on_node capture saved
	sed -i 's/"format": 1/"format": 99/' saved/capture.json
	rejects 'format 99' pinfold map --from saved
	truncate -s 100 saved/capture.json
	rejects 'capture.json is damaged' pinfold map --from saved
	rejects 'cannot open nowhere/capture.json' pinfold map --from nowhere
}

# Taken on the lab's node, with the GPUs on the other socket than gres.conf says and a stale controller.
@test "format 1 opens whole" {
	capture=$project/tests/data/capture-1
	equal "$(pinfold check --from "$capture" --json | jq -r '[.findings[].code] | join(" ")')" 'stale-geometry wrong-cores gpu-unlisted gpu-unlisted'
	equal "$(pinfold map --from "$capture" --json | jq -c '[.node, .cores[1].cpus, .devices[0].file, .devices[0].cores]')" '["n1","2,6","/dev/gpu0","0-1"]'
}

@test "a mended config can be tried against a capture" {
	site 'Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 Gres=gpu:2' 'Name=gpu File=/dev/gpu[0-1] Cores=0-1'
	equal "$(pinfold check --from "$project/tests/data/capture-1" --conf slurm.conf --json | jq -r '[.findings[].code] | unique | join(" ")')" 'gpu-unlisted stale-geometry'
}
