#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# check on real machines, and on the configs that sites reported, where ../shared has them.
load helpers

@test "the lines that slurmd -C gives the even real machines are clean" {
	needs_machines
	for entry in corona:2:24:2:4 genoa:2:96:2:0 lassen:2:20:4:4 quartz:2:18:1:0 r740-snc:2:20:2:0 tioga:1:64:2:8 knl-snc4:1:68:4:0; do
		IFS=: read -r name sockets cores threads gpus <<<"$entry"
		topology=$machines/$name.xml
		site "Sockets=$sockets CoresPerSocket=$cores ThreadsPerCore=$threads Gres=gpu:$gpus" AutoDetect=nvml
		clean
	done
}

@test "Cores of a socket that has no GPU" {
	needs_machines
	topology=$machines/uv2000.xml
	site 'Sockets=8 CoresPerSocket=8 Gres=gpu:2' $'Name=gpu File=/dev/nvidia0 Cores=0-7\nName=gpu File=/dev/nvidia1 Cores=56-63'
	finds wrong-cores gres.conf:1
	says 'A guess is Cores=32-39'
}

@test "the lines that map prints for each real machine are clean in each release" {
	needs_machines
	for entry in corona:16:3:2:4:l3cache_as_socket corona:8:6:2:4:numa_node_as_socket tioga:8:8:2:8:l3cache_as_socket \
		tioga:1:64:2:8: g4dn:2:24:2:8: sl390:2:6:2:3: minsky:2:10:8:4:; do
		IFS=: read -r name sockets cores threads gpus parameter <<<"$entry"
		topology=$machines/$name.xml
		for release in 22.05 24.11 25.11; do
			site "Sockets=$sockets CoresPerSocket=$cores ThreadsPerCore=$threads Gres=gpu:a:$gpus"
			echo "SlurmdParameters=\"$parameter\"" >>slurm.conf
			on_node map --gres >lines
			mv lines gres.conf
			clean
		done
	done
}

in_folder() { (cd "$1" && "${@:2}"); }

# One to a line. Sizes are given in bytes, since older hwloc knows no GiB.
arguments_of() {
	local line
	line=$(sed -n 's/^run: pinfold //p' "$configs/$1/case")
	while [[ $line =~ ([0-9]+)GiB ]]; do line=${line/${BASH_REMATCH[0]}/$((BASH_REMATCH[1] << 30))}; done
	xargs printf '%s\n' <<<"$line"
}

@test "each reported config gets its verdict" {
	configs=$machines/../configs
	[ -d "$configs" ] || skip "no reported configs in ../shared/configs"
	while read -r name findings advice; do
		mapfile -t words < <(arguments_of "$name")
		equal "$name $(codes_of in_folder "$configs/$name" pinfold "${words[@]}" | tr ' ' ,)" "$name ${findings#-}"
		jq -e --arg code "$advice" '$code == "" or any(.advice[]; .code == $code)' result
	done <<'CASES'
all-gpus-on-socket-0 wrong-cores
autodetect-socket-boundary autodetect-splits-socket
autodetect-remedy-wrong-type gres-count
autodetect-type-left-out gres-count
autodetect-parameter-already-set autodetect-splits-socket
cpus-match-no-product settings-conflict
gres-count-raised-unseen gres-count
memory-remedy-one-job-a-node memory-unscheduled
newer-release -
cpuspeclist-first-core-of-cache -
files-absent-unsaid cores-unfenced,memory-unfenced,gres-count
ram-fence-before-realmemory memory-unfenced,memory-unset
realmemory-no-margin - memory-no-margin
remedy-names-absent-plugin task-plugin-missing
socket-for-each-thread - sockets-hidden
cpuspeclist-false-finding - reservation-in-kernel-numbers
dynamic-node -
ecores-remedy wrong-geometry
fatal-cgroup-key unknown-key
guessed-place-as-fact wrong-cores
line-far-smaller - line-far-smaller
memory-remedy-no-realmemory memory-unscheduled
no-cores-in-gres - cores-unset
no-gres-on-node-line gres-count
no-grestypes grestypes-missing
node-parameters-ignored -
one-thread-on-smt-2205 wrong-geometry
realmemory-too-high memory-too-high
split-sockets-no-parameter sockets-redrawn
swap-unfenced - swap-unfenced
CASES
}
