# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# The SPANK plugin beside task/cgroup. following.sh has its workers. The cores are CPUs 0,4 / 2,6 / 1,5 / 3,7, and
# GPUs 0 and 1 are beside the first two.

slurms='0,4 1,5 2,6 3,7' placed='0,4 2,6 1,5 3,7'

spank_cluster() {
	TASK_PLUGIN=$STOCK,task/affinity
	use_spank "$@"
	cluster_up
}

case_gives_the_options_and_moves_nothing_without() {
	local job output launch=(-n4 -c2 --gpus-per-task=1)
	spank_cluster
	logged 'placing tasks without the task plugin, on 8 CPUs and 4 GPU'
	job=$(allocate "${launch[@]}")
	launch+=(--jobid="$job")
	output=$(run "${launch[@]}" --show-binding probe)
	equal "$(field cpus "$output")" "$slurms"
	expect "$output" '^pinfold: n1: task 1: CPUs 1,5, devices /dev/gpu1, remote; GPU 0 is /dev/gpu1; .*add --pinfold=cpu'
	equal "$(field cpus "$(run "${launch[@]}" --pinfold=cpu probe)")" "$placed"
	equal "$(field cpus "$(SLURM_PINFOLD=cpu run "${launch[@]}" probe)")" "$placed"
	output=$(run "${launch[@]}" --pinfold=cpu --cpu-bind=map_cpu:0,1,2,3 probe)
	equal "$(field cpus "$output") $(grep -c 'cpu-bind takes precedence' <<<"$output")" '0 1 2 3 1'
	expect "$(run "${launch[@]}" --export=ALL,SLURM_PINFOLD=cpus true)" "warning: tasks stay where Slurm put them: 'cpus'"
	scancel "$job"
	equal "$(field cpus "$(run -n1 -c8 --pinfold=cpu,omp srun --overlap -n4 -c2 --pinfold=cpu probe)")" "$placed"
	equal "$(field cpus "$(run "${launch[@]:0:3}" --gres-flags=disable-binding --pinfold=cpu probe)")" "$slurms"

	rm /var/lib/slurm/slurmd/n1/pinfold-n1.survey
	output=$(run --pinfold=cpu probe)
	expect "$output" '^task=0'
	expect "$output" 'warning: tasks stay where Slurm put them: slurmd has left no survey'
}

surveys_logged() { (($(grep -c 'placing tasks without the task plugin' "$LOG") == $1)); }

slurmd_has_only_the_plugin() {
	local maps
	maps=$(<"/proc/$(systemctl show -P MainPID slurmd)/maps")
	equal "$(grep -o 'spank_pinfold.*' <<<"$maps" | sort -u)" spank_pinfold.so
}

# From 23.11 a slurmd that reconfigures executes itself anew, and surveys the node again.
case_unloads_its_module_after_each_survey() {
	spank_cluster
	slurmd_has_only_the_plugin
	scontrol reconfigure
	! since 23.11 || await surveys_logged 2
	await listening 6818
	equal "$(field cpus "$(run -n4 -c2 --gpus-per-task=1 --pinfold=cpu probe)")" "$placed"
	slurmd_has_only_the_plugin
}

case_gives_the_sites_settings() {
	local output
	spank_cluster default=all warn-remote=on
	equal "$(field cpus "$(batch --gres=gpu:4 -n4 --hint=nomultithread 'srun probe')")" '0 2 1 3'
	equal "$(field cpus "$(run -n4 -c2 --gpus-per-task=1 -m block:cyclic probe)")" "$slurms"
	allocate -c4 -m block:block --gres=gpu:1 >/dev/null
	output=$(batch -c2 --gres=gpu:3 'srun true')
	equal "$(grep -c "1 of this job's 3 GPU(s) are remote" <<<"$output")" 1
}

case_stays_on_the_jobs_cores_without_fences() {
	local output
	CGROUP_CONF=''
	spank_cluster
	allocate -c4 -m block:block --gres=gpu:2 >/dev/null
	output=$(run -n2 -c2 --gres=gpu:2 --pinfold=cpu,gpu --show-binding probe -v)
	equal "$(field cpus "$output") / $(field cuda "$output")" '1,5 3,7 / 2 3'
	expect "$(run --show-binding true)" 'devices none'
}

draw() { drawn+=("${@:RANDOM % $# + 1:1}"); }

# Prints a step's options on each line.
draw_steps() {
	local step tasks
	RANDOM=$1
	for ((step = 0; step < $2; step++)); do
		tasks=$((RANDOM % 4 + 1))
		drawn=("-n$tasks")
		draw '' -c1 -c2 '--threads-per-core=1 -c1'
		draw --gres=gpu:4 --gres=gpu:3 --gpus-per-task=1 '--gres=gpu:4 --gpu-bind=map_gpu:3,0,2,2' \
			'--gres=gpu:4 --gpu-bind=mask_gpu:0xc,0x3' '--gres=gpu:4 --gpu-bind=single:1'
		draw --pinfold=cpu --pinfold=all --pinfold=cpu,mem,omp ''
		# On 24.11, slurmctld never starts such a job.
		[[ ${drawn[*]} == -n[34]*threads-per-core*gpus-per-task* ]] || echo "${drawn[*]}"
	done
}

# Each task says its CPUs, variables and memory policy, and pinfold its nearness. Where devices follow the CPUs, Slurm
# has chosen them before SPANK can move a task, so there it is enough that no more tasks are remote.
same_as_with_the_task_plugin() {
	local plugin options steps
	local tell='echo "$SLURM_PROCID $(grep Cpus_allowed_list /proc/$$/status) $CUDA_VISIBLE_DEVICES $OMP_NUM_THREADS"'
	local -A got=()
	GRES_CONF=$(</project/etc/gres.conf)
	spank_cluster default=cpu
	mapfile -t steps < <(draw_steps "$@")
	for plugin in "$STOCK" "$PINFOLD"; do
		switch_to "$plugin,task/affinity"
		for options in "${steps[@]}"; do
			# shellcheck disable=SC2086 # several options
			got[$plugin $options]=$(run $options --show-binding sh -c "$tell")
		done
	done
	for options in "${steps[@]}"; do
		expect "${got[$STOCK $options]}" '^pinfold: n1: task 0: CPUs'
		if [[ $options == *single* ]]; then
			(($(grep -c ', remote' <<<"${got[$STOCK $options]}") <= $(grep -c ', remote' <<<"${got[$PINFOLD $options]}"))) || fail "$options"
		else
			equal "$options: ${got[$STOCK $options]}" "$options: ${got[$PINFOLD $options]}"
		fi
	done
}

case_same_as_with_the_task_plugin() { same_as_with_the_task_plugin 1 8; }
slow_forty_drawn_steps() { same_as_with_the_task_plugin 2 40; }
