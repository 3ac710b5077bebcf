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
	pinfold map --conf slurm.conf --node n1 --json >live
	pinfold capture saved --conf slurm.conf --node n1
	pinfold map --from saved --json >replayed
	equal "$(jq '.node == "n1" and (.cores | length > 0)' replayed)" true
	cmp live replayed
}

@test "includes with odd names replay" {
	mkdir a
	long=$(printf 'x%.0s' {1..255})
	for name in a/slurm.conf.new a/capture.json a/topology.xml.new $'caf\xe9' $'caf\xe8' "a/$long" "$long"; do
		echo "NodeName=x$((++count)) CPUs=1" >"$name"
		echo "Include $name" >>slurm.conf
	done
	mv slurm.conf $'sl\xfcrm.conf'
	pinfold capture saved --conf $'sl\xfcrm.conf' --node n1 --topology "$topology"
	rm -r a caf* "$long" ./*.conf
	for ((; count > 0; count--)); do
		equal "$(pinfold map --from saved --node "x$count" --json | jq -r .node)" "x$count"
	done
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

@test "a hostile capture gets a message" {
	on_node capture good
	# damage SED_SCRIPT FILE
	damage() { rm -rf bad && cp -r good bad && sed -Ei "$1" "bad/$2" && ! cmp -s {good,bad}/"$2"; }
	damage '/type="Package"/s/ complete_cpuset="[^"]*"//' topology.xml
	rejects 'hwloc cannot load the topology' pinfold map --from bad
	damage '0,/"PU" os_index="[0-9]+"/s//"PU" os_index="4000000000"/' topology.xml
	rejects 'the topology' pinfold map --from bad
	damage '/type="Machine"/s/cpuset="[^"]*"/cpuset="0xf...f"/g' topology.xml
	rejects 'past the limit of 65535' pinfold map --from bad
	damage 's/"node": "n1"/"node": 1/' capture.json
	rejects 'capture.json is damaged' pinfold map --from bad
	printf '{"deep": %s, %s' "$(printf '[%.0s' {1..200000})$(printf ']%.0s' {1..200000})" "$(tail -c +2 good/capture.json)" >bad/capture.json
	rejects 'capture.json is damaged: it nests deeper' pinfold map --from bad
}

@test "no number in a capture crashes check or map" {
	cp -r "$project/tests/data/capture-1" bad
	while read -r path; do
		for number in 0 65535 4294967295; do
			jq "setpath($path; $number)" "$project/tests/data/capture-1/capture.json" >bad/capture.json
			for verb in check map; do
				run timeout 60 "$PINFOLD" $verb --from bad
				((status <= 2)) || { echo "$verb ended with $status for $path = $number" && false; }
			done
		done
	done < <(jq -c 'paths(numbers) | select(.[1] == "controller" or .[2] == "/dev/gpu0")' bad/capture.json | grep . || echo missing)
}

@test "a topology that is too new or too large gets a message at once" {
	lstopo-no-graphics --input "$topology" --of xml | sed 's/<topology version="[0-9.]*"/<topology version="9.0"/' >new.xml
	rejects "XML version 9, which hwloc .* cannot read: export it with 'lstopo --export-xml-flags v2'" pinfold map --topology new.xml
	for topology in 'package:1 core:2 pu:1(indexes=0,4000000000)' 'package:2 [numa(indexes=0,0xfffffff0)] pu:1' 'package:999 core:999 pu:2'; do
		rejects 'limit of' timeout 120 "$PINFOLD" map --topology "$topology"
	done
}

# Taken on the lab's node, with the GPUs on the other socket than gres.conf says and a stale controller.
@test "format 1 opens whole" {
	capture=$project/tests/data/capture-1
	equal "$(pinfold check --from "$capture" --json | jq -r '[.findings[].code] | join(" ")')" 'stale-geometry wrong-cores gpu-unlisted gpu-unlisted'
	equal "$(pinfold map --from "$capture" --json | jq -c '[.node, .cores[1].cpus, .devices[0].file, .devices[0].cores]')" '["n1","2,6","/dev/gpu0","0-1"]'
}

@test "a fixed config can be tried against a capture" {
	site 'Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 Gres=gpu:2' 'Name=gpu File=/dev/gpu[0-1] Cores=0-1'
	equal "$(pinfold check --from "$project/tests/data/capture-1" --conf slurm.conf --json | jq -r '[.findings[].code] | unique | join(" ")')" 'gpu-unlisted stale-geometry'
}
