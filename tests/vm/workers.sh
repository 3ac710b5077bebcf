# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# `pinfold run` and `pinfold plan --here` in real jobs, behind a launcher of a few lines. programs.sh has the real
# launchers. Socket 0 is NUMA node 0, with the even CPUs and GPUs 0 and 1.

even=0,2,4,6 odd=1,3,5,7
one_numa_node=(env HWLOC_THISSYSTEM=1 'HWLOC_SYNTHETIC=package:1 core:4 pu:2')

workers_cluster() {
	install /project/tests/vm/programs/launch /usr/local/bin/
	install /dev/stdin /usr/local/bin/place <<-'SCRIPT'
		#!/bin/sh
		while read -r key value; do [ "$key" != Cpus_allowed_list: ] || cpus=$value; done </proc/$$/status
		read -r _ memory _ </proc/$$/numa_maps
		echo "task=${LOCAL_RANK:-$SLURM_PROCID} cpus=$cpus all=$cpus/$memory/$CUDA_VISIBLE_DEVICES/$OMP_NUM_THREADS"
	SCRIPT
	use_spank
	cluster_up
}

case_get_what_sruns_tasks_get() {
	local job count
	workers_cluster
	job=$(allocate --exclusive --gres=gpu:4)
	for count in 2 4; do
		equal "$(field all "$(run --jobid="$job" -n1 launch $count pinfold run --pinfold=all place)")" \
			"$(field all "$(run --jobid="$job" -n$count --pinfold=all place)")"
	done
	equal "$(field all "$(run --jobid="$job" -n1 --pinfold=omp launch 2 pinfold run place)")" \
		'0,4/prefer:0/0,1,2,3/2 2,6/prefer:0/0,1,2,3/2'
	equal "$(field cpus "$(run --jobid="$job" -n1 env CUDA_VISIBLE_DEVICES=3,0 launch 2 pinfold run place)")" "$odd $even"
	equal "$(run --jobid="$job" -n1 pinfold plan --here --numa-nodes)" '0 0 1 1'
	equal "$(run --jobid="$job" -n1 env CUDA_VISIBLE_DEVICES=3,0 pinfold plan --here --numa-nodes)" '1 0'
	# Under the task plugin they go by slurmd's survey, and do not ask hwloc.
	equal "$(run --jobid="$job" -n1 "${one_numa_node[@]}" pinfold plan --here --numa-nodes)" '0 0 1 1'
	switch_to "$STOCK,task/affinity"
	equal "$(run --jobid="$job" -n1 "${one_numa_node[@]}" pinfold plan --here --numa-nodes)" '0 0 0 0'
}

case_keep_what_was_made_for_one_rank() {
	local job output copy='export LOCAL_RANK=$SLURM_LOCALID LOCAL_WORLD_SIZE=2; pinfold run place; true'
	workers_cluster
	job=$(allocate --exclusive --gres=gpu:4)
	equal "$(field all "$(run --jobid="$job" -n2 --pinfold=cpu,omp sh -c "$copy")")" "$even/prefer:0/0,1,2,3/2 $odd/prefer:1/0,1,2,3/2"
	equal "$(field cpus "$(run --jobid="$job" -n2 --cpu-bind=none sh -c "$copy")")" "$even $odd"
	output=$(run --jobid="$job" -n2 --cpu-bind=none --gpus-per-task=2 pinfold run place)
	equal "$(field cpus "$output") $(grep -c '^pinfold: ' <<<"$output")" '0-7 0-7 1'
}

case_see_gpus_whose_files_can_only_be_read() {
	workers_cluster
	trap 'chmod 666 /dev/gpu?' EXIT
	chmod 444 /dev/gpu?
	equal "$(run --exclusive -c8 --gres=gpu:3 pinfold plan --here --numa-nodes)" '0 0 1'
	expect "$(as alice salloc -Q --gres=gpu:1 pinfold plan --here 2>&1 || true)" 'outside the CPUs and GPUs of its job'
}

# Another job has a core of socket 0, and the GPUs there.
case_on_a_shared_node_with_and_without_the_plugin() {
	local plugin script='launch 2 pinfold run place; echo "nodes: $(pinfold plan --here --numa-nodes)"' output
	workers_cluster
	allocate -c2 --gres=gpu:2 >/dev/null
	for plugin in "$PINFOLD" "$STOCK"; do
		[ "$plugin" = "$PINFOLD" ] || { PLUGSTACK='' && switch_to "$STOCK,task/affinity"; }
		output=$(batch -c6 --gres=gpu:2 "$script")
		equal "$(field all "$output")" '1,5/prefer:1/0,1/ 3,7/prefer:1/0,1/'
		expect "$output" '^nodes: 1 1$'
		refute "$output" '^pinfold'
	done
}
