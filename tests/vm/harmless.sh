# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# What --pinfold and a site's default must leave alone, and what they must say, on the 2x2x2 node. Its cores are
# CPUs 0,4 / 2,6 / 1,5 / 3,7, and GPUs 0 and 1 are beside the first two.

harmless_cluster() {
	use_spank "$@"
	cluster_up
	echo 'echo "task=$SLURM_PROCID cpus=$(grep Cpus_allowed_list /proc/$$/status | cut -f2) omp=${OMP_NUM_THREADS:--} bind=${OMP_PROC_BIND:--}"' >/tmp/tell
}

case_an_outer_step_is_not_the_users_choice() {
	local output outer=(-n1 -c8 '--pinfold=cpu,omp')
	harmless_cluster
	output=$(run "${outer[@]}" srun --overlap -n4 -c2 --pinfold=cpu,omp sh /tmp/tell)
	equal "$(field cpus "$output") / $(field omp "$output")" '0,4 2,6 1,5 3,7 / 2 2 2 2'
	refute "$output" 'cannot be met'
	equal "$(field cpus "$(run -n1 -c8 srun --overlap -n2 -c4 --pinfold=cpu sh /tmp/tell)")" '0,2,4,6 1,3,5,7'
	output=$(run "${outer[@]}" env OMP_NUM_THREADS=3 srun --overlap -n2 -c2 --cpu-bind=map_cpu:0,4 --pinfold=cpu,omp sh /tmp/tell)
	equal "$(field cpus "$output") / $(field omp "$output")" '0 4 / 3 3'

	# The new job runs beside the step that submits it, on cores that are not in that step's mask.
	run -n1 -c2 --pinfold=cpu,omp sbatch -Q --wait -n2 -c2 -o /tmp/inner.out --wrap 'sh /tmp/tell; srun -c2 --pinfold=cpu,omp sh /tmp/tell'
	equal "$(grep -o 'omp=[^ ]*' /tmp/inner.out | xargs) $(grep -c 'cpus=.,. ' /tmp/inner.out)" 'omp=- omp=2 omp=2 2'

	batch --pinfold=all 'SLURM_PINFOLD=off sbatch -Q --wait -o /tmp/off.out --wrap "srun sh /tmp/tell"' >/dev/null
	equal "$(field omp "$(</tmp/off.out)")" -
}

case_a_heterogeneous_job_is_told_that_it_has_one_option() {
	harmless_cluster
	expect "$(as alice sbatch -H --pinfold=omp : --pinfold=mem --wrap true 2>&1)" 'share one --pinfold'
	expect "$(as alice srun --test-only --pinfold=omp true : --pinfold=mem true 2>&1 || true)" 'share one --pinfold'
	succeeds_without pinfold as alice sbatch -H --pinfold=omp : -n1 --wrap true
	scancel --partition=p
}

case_a_sites_default_takes_nothing_away() {
	local launch output unplaced=() launches=('-n2 -c4 --cpu-bind=sockets' '-n4 -c2 --cpu-bind=threads' '-n2 -c2 -m block:cyclic')
	TASK_PLUGIN=$STOCK,task/affinity SLURM_EXTRA=AllowSpecResourcesUsage=yes
	harmless_cluster default=all
	# shellcheck disable=SC2086 # a launch is several options
	for launch in "${launches[@]}"; do unplaced+=("$(field cpus "$(run $launch probe)")"); done
	output=$(field cpus "$(run -n1 --thread-spec=1 --cpu-bind=sockets -c7 probe)")
	switch_to "$PINFOLD,task/affinity"
	for launch in "${!launches[@]}"; do
		# shellcheck disable=SC2086
		equal "$(field cpus "$(run ${launches[launch]} probe)")" "${unplaced[launch]}"
	done
	equal "$(field cpus "$(run -n1 --thread-spec=1 -c7 --pinfold=cpu probe)") $output" '0-6 0-6'

	output=$(batch --exclusive -n3 'srun sh /tmp/tell')
	equal "$(field cpus "$output") / $(field omp "$output")" '0,4 2,6 1,3,5,7 / - - -'
	refute "$output" pinfold
	equal "$(field cuda "$(run -n2 -c4 --gres=gpu:2 probe -v)")" '0,1 0,1'
	equal "$(field cuda "$(run -n2 -c4 --gres=gpu:2 --pinfold=+gpu probe -v)")" '0 1'
	output=$(run -n2 -c4 --pinfold=all sh /tmp/tell)
	equal "$(field omp "$output") / $(field bind "$output")" '4 4 / - -'
	refute "$output" pinfold
	expect "$(run -n2 -c4 --gres=gpu:4 --gpu-bind=closest --pinfold=gpu true)" 'pinfold=gpu cannot be met'
	# Some releases drop this option on a node without NICs.
	output=$(run -n2 -c4 --gres=gpu:4 --accel-bind=n --pinfold=gpu probe -v)
	[[ $output == *'pinfold=gpu cannot be met'* ]] || equal "$(field cuda "$output")" '0,1 2,3'
}

case_a_batch_job_is_told_what_it_cannot_see() {
	local output
	GRES_CONF=$(</project/etc/gres.conf)
	harmless_cluster warn-remote=on
	is_silent batch --pinfold=all 'srun true'
	is_silent batch --gres=gpu:1 true

	# Another job holds the whole socket of GPUs 0 and 1, and one of those.
	allocate -c4 --gres=gpu:1 --gres-flags=enforce-binding >/dev/null
	output=$(batch -c2 --gres=gpu:3 --show-binding 'srun true')
	equal "$(grep -c "1 of this job's 3 GPU(s) are remote: .*enforce-binding" <<<"$output")" 1
	expect "$output" 'task 0: CPUs 1,5, devices /dev/gpu1,/dev/gpu2,/dev/gpu3, remote: 1 of 3 GPUs; '
	logged 'step batch: .* with /dev/gpu\[1-3\] \(remote: 1 of 3 GPUs\)'
	# The advice helps: such a job waits for a core there.
	as alice sbatch -Q -c4 --gres=gpu:3 --gres-flags=enforce-binding -o /tmp/advised.out --show-binding --wrap true
	scancel --state=RUNNING --name=no-shell
	await test -s /tmp/advised.out
	expect "$(</tmp/advised.out)" ', spread over the NUMA nodes of its 3 GPUs; '
}

case_a_sites_default_goes_with_the_hint_for_one_thread() {
	harmless_cluster default=all
	equal "$(field cpus "$(batch --gres=gpu:4 -n4 --hint=nomultithread 'srun probe')")" '0 2 1 3'
	equal "$(field cpus "$(run --gres=gpu:4 -n2 -c2 --hint=nomultithread probe)")" '0,2 1,3'
	not_logged 'is not met'
	run --gres=gpu:4 -n4 -c2 --cpu-bind=cores true
	logged 'step 0: default=cpu is not met: the step has its own --cpu-bind'
}

# Fills the page cache from a file that is larger than the task's two NUMA nodes, and fits the node's four.
# Run it with `tests/lab/vm -t 2x4x1 -d 2x1 -n identity`.
slow_mem_evicts_no_page_cache() {
	local prefer_two='$nodes = pack("Q", 3); syscall(238, 5, $nodes, 65) == 0 or die $!; exec @ARGV' cached=() wrapper
	[ "$(hwloc-calc -N numa all)" = 4 ] || skip "this needs four NUMA nodes"
	MEMORY=3500
	harmless_cluster
	sysctl -q vm.watermark_boost_factor=0 # or the kernel also evicts against fragmentation
	truncate -s 2400M /var/tmp/holes
	for wrapper in 'exec @ARGV' "$prefer_two"; do
		echo 1 >/proc/sys/vm/drop_caches
		run --mem=3400 -c4 -m block:block --pinfold=mem perl -e "$wrapper" dd if=/var/tmp/holes of=/dev/null bs=1M status=none
		cached+=($(($(fincore -bno RES /var/tmp/holes) >> 20)))
	done
	echo "# of 2400 MiB, ${cached[0]} stay cached under --pinfold=mem, and ${cached[1]} under a preference for both nodes"
	((cached[0] > 2350 && cached[1] < 2100))
}
