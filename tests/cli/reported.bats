#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# Configs that pinfold once judged wrongly. tests/data/configs/README.md describes a case.
load helpers

configs=$project/tests/data/configs

# run_case NAME OPTION...: runs the case's command in its folder. Sizes are given in bytes, since older hwloc knows no GiB.
run_case() {
	local line arguments
	line=$(sed -n 's/^run: pinfold //p' "$configs/$1/case")
	while [[ $line =~ ([0-9]+)GiB ]]; do line=${line/${BASH_REMATCH[0]}/$((BASH_REMATCH[1] << 30))}; done
	mapfile -t arguments < <(xargs printf '%s\n' <<<"$line")
	(cd "$configs/$1" && pinfold "${arguments[@]}" "${@:2}")
}

# Each line of the input has a case, the codes of its findings or a dash, and perhaps a code that its advice must have.
expect_verdicts() {
	local name findings advice
	while read -r name findings advice; do
		equal "$name $(codes_of run_case "$name" | tr ' ' ,)" "$name ${findings#-}"
		jq -e --arg code "$advice" '$code == "" or any(.advice[]; .code == $code)' result
	done
}

@test "each reported config gets its verdict" {
	expect_verdicts <<'CASES'
autodetect-type-left-out gres-count
autodetect-parameter-already-set autodetect-splits-socket
cpus-match-no-product settings-conflict
gres-count-raised-unseen gres-count
memory-remedy-one-job-a-node memory-unscheduled
newer-release -
files-absent-unsaid cores-unfenced,memory-unfenced,gres-count
ram-fence-before-realmemory memory-unfenced,memory-unset
realmemory-no-margin - memory-no-margin
remedy-names-absent-plugin task-plugin-missing
socket-for-each-thread - sockets-hidden
fatal-cgroup-key unknown-key
guessed-place-as-fact wrong-cores
memory-remedy-no-realmemory memory-unscheduled
swap-unfenced - swap-unfenced
CASES
}

@test "each reported config of a real machine gets its verdict" {
	needs_machines
	configs=$machines/../configs
	[ -d "$configs" ] || skip "no configs beside the real topologies"
	expect_verdicts <<'CASES'
all-gpus-on-socket-0 wrong-cores
autodetect-socket-boundary autodetect-splits-socket
autodetect-remedy-wrong-type gres-count
cpuspeclist-first-core-of-cache -
cpuspeclist-false-finding - reservation-in-kernel-numbers
dynamic-node -
ecores-remedy wrong-geometry
line-far-smaller - line-far-smaller
no-cores-in-gres - cores-unset
no-gres-on-node-line gres-count
no-grestypes grestypes-missing
node-parameters-ignored -
one-thread-on-smt-2205 wrong-geometry
realmemory-too-high memory-too-high
split-sockets-no-parameter sockets-redrawn
CASES
}

@test "reported files that cannot be read are refused with the cause" {
	rejects 'no-break space' run_case no-break-space
	rejects 'XML version 3' run_case hwloc3-xml
}

@test "reported cases of map and plan" {
	run_case xml-comment-refused
	run_case map-gres-one-cpu >lines
	grep '^# No Cores= fits' lines
	equal "$(grep -v '^#' lines | grep -c Cores=)" 0
	equal "$(run_case numa-nodes-off-gpu)" '3 3 1 1'
	equal "$(run_case nvidia-with-render-node | jq -c '[.tasks[].environment.CUDA_VISIBLE_DEVICES]')" '["0","1"]'
}
