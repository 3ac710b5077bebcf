#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# check: advice, which is not a finding and has no edit.
load helpers
load gpus

@test "advice where the order of the bus speaks against Cores" {
	two_sockets
	site "$full Gres=gpu:4 RealMemory=2000" $'Name=gpu File=/dev/nvidia[0-1] Cores=2-3\nName=gpu File=/dev/nvidia[2-3] Cores=0-1'
	advises cores-unlikely
	one_socket
	site 'Sockets=4 CoresPerSocket=2 ThreadsPerCore=2 Gres=gpu:4' "$by_cache"
	echo SlurmdParameters=l3cache_as_socket >>slurm.conf
	advises ''
	printf 'Name=gpu File=/dev/nvidia%s Cores=%s\n' 0 0-1 1 2-3 2 4-5 3 6-7 >gres.conf
	advises cores-unlikely
}

@test "advice on what the scheduler cannot see" {
	two_sockets
	site "$full Gres=gpu:4 RealMemory=2000" 'Name=gpu File=/dev/nvidia[0-3]'
	advises cores-unset
	site 'CPUs=8 Gres=gpu:4 RealMemory=2000' 'Name=gpu File=/dev/nvidia[0-3]'
	advises sockets-hidden
	site "$full Gres=gpu:4 RealMemory=2000" "$right"
	advises ''
	release=24.11
	advises enforce-binding-off
	says 'rejects those that are wider'
	set_key slurm.conf "$(says ENFORCE | grep -o 'SelectType.*')"
	advises ''
}

@test "other advice, which is no finding" {
	equal "$(on_node check --json | jq -c '[.advice[] | .code, .severity, .edits]')" '["swap-unfenced","advice",[]]'
	site ThreadsPerCore=2
	advises line-far-smaller
	site "$full CpuSpecList=0,4"
	advises reservation-in-kernel-numbers
	says 'reserves cores 0,2, with kernel CPUs 0-1,4-5'
	says 'write CpuSpecList=0-1'
}
