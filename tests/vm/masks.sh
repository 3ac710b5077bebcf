# shellcheck shell=bash
# shellcheck disable=SC2034 # cluster.sh reads the settings
# The tasks of a job that choose-cores has moved, against those of the same job under task/cgroup. It suits any node
# with two sockets, and two GPUs on each.

# shellcheck source=tests/vm/cores.bash
. /project/tests/vm/cores.bash
# shellcheck source=tests/vm/draws.bash
. /project/tests/vm/draws.bash

[[ $HARDWARE =~ ThreadsPerCore=([0-9]+) ]] && THREADS=${BASH_REMATCH[1]}

# Sets `job`, and `binding` for its srun. A job has at most six of the eight CPUs, so that it can be moved.
draw_layout() {
	local shape tasks hints=('' '' '')
	pick 1x2 1x3 2x1 2x1 2x1 2x2 2x2 3x1 4x1 2x3 3x2 && shape=$picked tasks=${picked%x*}
	pick gpu:right:1 gpu:right:2 gpu:right:2 && job=(-n"$tasks" -c"${shape#*x}" --gres="$picked")
	pick '' '' '' --ntasks-per-socket={$(((tasks + 1) / 2)),2} --ntasks-per-core=1 --ntasks-per-node="$tasks" && job+=(${picked:+"$picked"})
	pick '' '' -mblock:{block,cyclic,fcyclic} -mcyclic:block -mblock:block:block -mplane=2 && job+=(${picked:+"$picked"})
	pick '' '' '' none threads cores cores sockets ldoms map_cpu:@ mask_cpu:@ by_ldom
	[ "$picked" != by_ldom ] || pick rank_ldom map_ldom:0 mask_ldom:0x1 # Slurm wants the whole node for these
	binding=${picked:+--cpu-bind=$picked}
	# srun takes no hint beside these two.
	[[ -n $binding || ${job[*]} == *per-core* ]] || hints+=(--hint={nomultithread,multithread,compute_bound,memory_bound})
	((THREADS == 1)) || hints+=(--threads-per-core=1)
	pick "${hints[@]}" && job+=(${picked:+"$picked"})
	pick first later && step=$picked
}

# srun, with the first CPU that the caller may use in place of an @. Slurm gives every job here core 0.
install_launcher() {
	install /dev/stdin /tmp/launch <<'SCRIPT'
#!/bin/bash
while read -r key list; do [ "$key" != Cpus_allowed_list: ] || cpu=${list%%[,-]*}; done </proc/self/status
printf -v mask 0x%x $((1 << cpu))
options=("${@/map_cpu:@/map_cpu:$cpu}")
exec srun "${options[@]/mask_cpu:@/mask_cpu:$mask}" probe
SCRIPT
}

# The number of CPUs of each task, and the pairs of tasks that have one in common.
describe_tasks() {
	awk '{
		for (task = 1; task <= NF; task++) {
			count = 0
			for (at = split($task, ranges, ","); at > 0; at--) {
				if (split(ranges[at], ends, "-") == 1) ends[2] = ends[1]
				for (cpu = ends[1] + 0; cpu <= ends[2] + 0; cpu++) {
					count++
					has[task, cpu]
					for (other = 1; other < task; other++) if ((other, cpu) in has) meet[other, task]
				}
			}
			printf "%d ", count
			for (other = 1; other < task; other++) if ((other, task) in meet) printf "(meets %d) ", other - 1
		}
		print ""
	}'
}

# A line for each draw: its options, what its tasks are like, and their CPUs.
run_draws() {
	local number state picked job binding step output cpus
	for ((number = $1; number <= $2; number++)); do
		seed_draw "$number"
		draw_layout
		if [ "$step" = first ]; then
			output=$(as alice /tmp/launch "${job[@]}" ${binding:+"$binding"} 2>&1 </dev/null) || true
		else
			output=$(batch "${job[@]}" "/tmp/launch ${job[1]} $binding" 2>&1) || true
		fi
		cpus=$(field cpus "$output") || true
		echo "$number $step ${job[*]} $binding: $(describe_tasks <<<"$cpus")|$cpus"
		settle
	done
}

# draws FIRST LAST: sets `moved` to the number of them that got other CPUs.
draws() {
	local ran
	install_launcher
	TASK_PLUGIN=$STOCK,task/affinity
	cores_up node
	run_draws "$@" >/tmp/stock
	switch_to "$PINFOLD,task/affinity"
	run_draws "$@" >/tmp/ours
	diff <(cut -d '|' -f 1 /tmp/stock) <(cut -d '|' -f 1 /tmp/ours)
	ran=$(grep -c '|[0-9]' /tmp/ours)
	moved=$(grep -cvxFf /tmp/stock /tmp/ours || true)
	echo "# $(($2 - $1 + 1)) draws with $THREADS thread(s) a core: $ran ran, $moved of them on other CPUs, and none differs"
	no_refusal
}

# A job that is not moved proves nothing, and some seeds draw few that are.
case_a_few() {
	local first moved all_moved=0
	for first in 1 11 21 31; do
		draws $first $((first + 9))
		(((all_moved += moved) < 4)) || return 0
	done
	fail "only $all_moved of the drawn jobs were moved"
}

slow_forty() {
	local moved
	draws 1 40
	((3 * moved > 40))
}

# numa_nodes_up SETTING: each of the first socket's two GPUs has a NUMA node of its own, and the first GPU has the second.
numa_nodes_up() {
	[ -d /sys/devices/system/node/node3 ] || skip 'a socket has only one NUMA node'
	GRES_CONF=$'Name=gpu Type=left File=/dev/gpu[0-1] Cores=0-3\nName=gpu Type=right File=/dev/gpu[2-3] Cores=4-7'
	cores_up "$1"
}

case_a_task_for_each_socket_gets_a_core_each() {
	numa_nodes_up node
	equal "$(sorted_cpus_of -n2 --ntasks-per-socket=1 --gres=gpu:1 -m block:block --cpu-bind=cores)" '2 3'
}

case_steps_side_by_side_meet_their_gpus() {
	local output
	numa_nodes_up socket
	rm -f /tmp/both && mkfifo -m 666 /tmp/both
	output=$(batch --gres=gpu:left:2 -n2 -c2 "srun --exact -n1 -c2 --mem=40 $LEFT sh -c 'probe; cat /tmp/both' &
		srun --exact -n1 -c2 --mem=40 $LEFT sh -c 'probe; : >/tmp/both'; wait")
	equal "$(grep -oE '(cpus|gpus)=[^ ]*' <<<"$output" | paste - - | sort | xargs)" 'cpus=0-1 gpus=1 cpus=2-3 gpus=0'
	no_refusal
}
