# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# The nodes gb200 and gh200, where each GPU's memory is a NUMA node without CPUs, and seven more stay empty. What is
# expected comes from the kernel's own files, so the cases suit both.

# shellcheck source=tests/vm/audited.bash
. /project/tests/vm/audited.bash

nodes=/sys/devices/system/node
with_cpus=$(<$nodes/has_cpu)
sockets=$((${with_cpus#*-} + 1))
first_gpu_node=$sockets

numa_node_of_gpu() { cat "$(pci_function "gpu$1")/numa_node"; }
beside_gpus=$(for gpu in 0 1 2 3; do numa_node_of_gpu $gpu; done | xargs)

need_grace() { [ -d $nodes/node33 ] || skip 'this node is not in the shape of Grace'; }

grace_up() {
	need_grace
	install /project/tests/vm/programs/launch /usr/local/bin/
	# Prints the NUMA nodes of the caller's CPUs, and its memory policy.
	install /dev/stdin /usr/local/bin/memory <<-'SCRIPT'
		#!/bin/bash
		read -r _ policy _ </proc/$$/numa_maps
		while read -r key value; do [ "$key" != Cpus_allowed_list: ] || cpus=$value; done </proc/$$/status
		first=$(echo /sys/devices/system/cpu/cpu${cpus%%[,-]*}/node*) last=$(echo /sys/devices/system/cpu/cpu${cpus##*[,-]}/node*)
		[ "${first##*/}" = "${last##*/}" ] || first=several
		echo "task=${LOCAL_RANK:-$SLURM_PROCID} node=${first##*node} policy=$policy"
	SCRIPT
	use_spank "$@"
	cluster_up
}

# each_prefers_its_own NUMA_NODES OUTPUT
each_prefers_its_own() {
	equal "$(field node "$2")" "$1"
	equal "$(field policy "$2")" "prefer:${1// / prefer:}"
}

case_a_task_prefers_the_memory_of_its_cpus() {
	local plugin job
	for plugin in "$PINFOLD" "$STOCK"; do
		TASK_PLUGIN=$plugin,task/affinity
		grace_up
		job=$(allocate --exclusive --gres=gpu:4)
		each_prefers_its_own "$beside_gpus" "$(run --jobid="$job" -n4 --pinfold=cpu,mem memory)"
		each_prefers_its_own "$beside_gpus" "$(run --jobid="$job" -n1 launch 4 pinfold run memory)"
		each_prefers_its_own "${beside_gpus%% *}" "$(run --jobid="$job" -n1 -c1 --gres=gpu:1 --exact --pinfold=all memory)"
		equal "$(run --jobid="$job" -n1 -c8 --pinfold=cpu,mem memory)" 'task=0 node=several policy=default'
		equal "$(run --jobid="$job" -n1 pinfold plan --here --numa-nodes)" "$beside_gpus"
	done
}

# reaches_gpu_memory SRUN_OPTION...: the job may use every NUMA node that has memory, and gets pages on a GPU's.
reaches_gpu_memory() {
	local output
	output=$(run "$@" sh -c "probe; hwloc-bind --strict --membind -p node:$first_gpu_node -- cat /proc/self/numa_maps")
	equal "$(field mems "$output")" "$(<$nodes/has_memory)"
	expect "$output" "bind:$first_gpu_node heap .* N$first_gpu_node="
}

case_no_job_is_shut_out_of_gpu_memory() {
	NODE+=' CoreSpecCount=1'
	grace_up choose-cores=node default=cpu,mem
	reaches_gpu_memory -c1 --gres=gpu:1
	reaches_gpu_memory -c1 --gres=gpu:1 --pinfold=all
	equal "$(field mems "$(batch -c2 --gres=gpu:1 'probe; srun probe')")" "$(<$nodes/has_memory) $(<$nodes/has_memory)"
}

# gpu_memory offline|online_movable
gpu_memory() {
	local gpu state
	for gpu in 0 1 2 3; do
		for state in "$nodes/node$((first_gpu_node + 8 * gpu))"/memory[0-9]*/state; do
			[[ $1 == "$(<"$state")"* ]] || echo "$1" >"$state"
		done
	done
}

# NVIDIA's driver adds that memory when it is loaded, which may be after slurmd has started.
case_gpu_memory_that_comes_later() {
	need_grace
	trap 'gpu_memory online_movable' EXIT
	cluster_down
	gpu_memory offline
	equal "$(<$nodes/has_memory)" "$with_cpus"
	TASK_PLUGIN=$STOCK,task/affinity
	grace_up
	equal "$(field mems "$(run probe)")" "$with_cpus"
	gpu_memory online_movable
	[ "$CGROUP" = v2 ] || equal "$(field mems "$(run probe)")" "$with_cpus"
	switch_to "$PINFOLD,task/affinity"
	reaches_gpu_memory --gres=gpu:1
	each_prefers_its_own "$beside_gpus" "$(run --exclusive --gres=gpu:4 -n4 --pinfold=cpu,mem memory)"
	is_silent findings pinfold check --node-faults --no-drain
}

case_a_shared_node_raises_no_alarm() {
	local gpu
	NODE="$HARDWARE Gres=gpu:g0:1,gpu:g1:1,gpu:g2:1,gpu:g3:1"
	GRES_CONF=$(for gpu in 0 1 2 3; do echo "Name=gpu Type=g$gpu File=/dev/gpu$gpu"; done)
	grace_up choose-cores=node
	start_step 1 -c2 --gres=gpu:g3:1 --show-binding --pinfold=cpu,mem memory
	each_prefers_its_own "${beside_gpus##* }" "$(</tmp/step.out)"
	expect "$(</tmp/srun.out)" ', local \('
	is_silent findings pinfold audit
	is_silent findings pinfold check --node-faults --no-drain
	equal "$(pinfold plan | grep -c 'NUMA node')" $sockets
	end_jobs
	not_logged '(warning|error): pinfold'
	expect "$(pinfold report --job 1)" 'all of the cores were on the same NUMA node'
}
