# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# The same jobs under task/cgroup and under pinfold must get the same fences and end the same way.

# Prints what a command's tasks saw. The command must succeed and some task must have run.
observe() {
	local output
	output=$("$@") || fail "$* ended with $?: $output"
	expect "$output" '^task='
	echo "\$ ${*/--jobid=*/--jobid}"
	grep '^task=' <<<"$output"
	settle
}

job() { observe run "$@" probe -v; }

# compare JOBS [PLUGIN_PATTERN]: runs the function JOBS under each plugin, which stands for @ in the pattern.
compare() {
	local pattern=${2:-@,task/affinity} plugin before=0
	for plugin in "$STOCK" "$PINFOLD"; do
		if [ "$plugin" = "$STOCK" ]; then
			TASK_PLUGIN=${pattern/@/$plugin}
			cluster_up
		else
			switch_to "${pattern/@/$plugin}"
		fi
		"$1" >"/tmp/${plugin#*/}"
		squeue -h -t all -S i -o %T >/tmp/states
		tail -n +$((before + 1)) /tmp/states >>"/tmp/${plugin#*/}"
		before=$(wc -l </tmp/states)
	done
	diff -U 30 /tmp/cgroup /tmp/cgroup_pinfold
	logged 'pinfold: job [0-9]+: cores'
	succeeds_without '(warning|error): pinfold' grep -v 'oom_kill\|does not schedule memory\| is off, ' "$LOG"
	nothing_left
}

# Pairing is a listed difference, with a suite of its own.
without_pairing() { use_spank pairing=off; }

cpu_and_gpu_jobs() {
	job -n3 --mem=100
	job -n2 -c4 --cpu-bind=map_cpu:3,4 --mem=0
	job -n4 -c2 --gpus-per-task=1
	job -n2 --gres=gpu:3 --gpu-bind=map_gpu:2,0
	job -n2 -c4 --gres=gpu:4 --gpu-bind=closest
	job -n4 -c2 --gres=gpu:4 --gpu-bind=single:1
	if since 23.11; then job -n2 --gpus-per-task=1 --gres-flags=allow-task-sharing; fi
	observe batch -n2 -c2 --gres=gpu:3 --mem=200 \
		'probe -v; srun -n1 --exact --gres=gpu:1 --mem=50 probe -v; srun -n1 --gres=none probe -v'
	run --mem=40 tail /dev/zero >/dev/null && fail "tail survived"
	settle
}

case_cpus_and_gpus() {
	GRES_CONF=$(</project/etc/gres.conf)
	without_pairing
	compare cpu_and_gpu_jobs
	expect "$(</tmp/cgroup_pinfold)" '^OUT_OF_MEMORY$'
}

special_steps() {
	local job
	observe as alice salloc -c2 --gres=gpu:2 --mem=90
	job=$(allocate -n2 -c2 --gres=gpu:1 --mem=120)
	observe run --jobid="$job" -n1 --exact --mem=30 probe -v
	if since 23.11; then observe run --jobid="$job" --external-launcher probe -v; fi
	observe su alice -c 'probe -v'
	sleep 2 # Slurm 24.11 can leave the extern step's cgroup if it is still watching an adopted process
	scancel "$job"
	await no_jobs
	await no_steps
}

case_interactive_extern_launcher_and_adopted() {
	SLURM_EXTRA='PrologFlags=Contain
LaunchParameters=use_interactive_step
InteractiveStepOptions="--interactive --preserve-env probe -v"'
	# shellcheck disable=SC2317 # observe calls it
	settle() { :; } # the allocation outlasts its steps
	cp /etc/pam.d/su /tmp/su
	trap 'cp /tmp/su /etc/pam.d/su' EXIT
	sed -i '1i account required pam_slurm_adopt.so service=* nodename=n1' /etc/pam.d/su
	compare special_steps
	expect "$(</tmp/cgroup_pinfold)" '^task= cpus=[0-9,-]+ .* mem=120 gpus=0 '
}

# Each task must stay in the cgroup from which jobacct_gather/cgroup reads its usage.
accounted_jobs() {
	job --mem=10
	job --mem=700 --gres=gpu:1
	observe run -n3 --gres=gpu:2 --gpu-bind=map_gpu:0,1 sh -c 'echo "$(probe -v) $(grep -o "task_[0-9a-z]*" /proc/self/cgroup | sort -u)"'
	observe run -n2 --gres=gpu:1 sh -c 'echo "$(probe -v) $(grep -o "task_[0-9a-z]*" /proc/self/cgroup | sort -u)"'
}

case_alone_with_swap_and_cgroup_accounting() {
	SLURM_EXTRA=JobAcctGatherType=jobacct_gather/cgroup
	CGROUP_CONF+='
ConstrainSwapSpace=yes
AllowedRAMSpace=110.5
AllowedSwapSpace=25
MaxRAMPercent=80
MaxSwapPercent=10
MinRAMSpace=35
MemorySwappiness=7'
	without_pairing
	compare accounted_jobs @
	expect "$(</tmp/cgroup_pinfold)" '^task=1 .* task_1$'
}

shared_gpu_jobs() {
	job --gres=gpu:1 --mem=100
	job -n2 --gpus-per-task=1
	job --gres=shard:1
	job -n2 --gres=shard:2,nic:1
}

case_affinity_first_with_shards_and_multiple_files() {
	PROCTRACK=linuxproc SLURM_EXTRA=JobAcctGatherType=jobacct_gather/linux
	CGROUP_CONF=$'ConstrainCores=yes\nConstrainDevices=yes\nConstrainSwapSpace=yes\nAllowedSwapSpace=50'
	GRES_TYPES=gpu,shard,nic NODE="$HARDWARE Gres=gpu:2,shard:4,nic:1"
	GRES_CONF='Name=gpu MultipleFiles=/dev/gpu0,/dev/gpu1
Name=gpu File=/dev/gpu2
Name=shard Count=4
Name=nic File=/dev/gpu3'
	without_pairing
	compare shared_gpu_jobs task/affinity,@
}

bound_job() { job -n2 --gpus-per-task=1; }

case_cores_alone() {
	CGROUP_CONF=ConstrainCores=yes
	without_pairing
	compare bound_job
}

two_tasks_with_two_gpus() { job -n2 --gres=gpu:2; }

case_devices_alone() {
	CGROUP_CONF=ConstrainDevices=yes
	without_pairing
	compare two_tasks_with_two_gpus
}

# A listed difference: the names of the cgroups that a step's tasks are in.
case_task_cgroups() {
	local names='echo "task=$SLURM_PROCID group=$(grep -E "^0::.*step_|:devices:" /proc/self/cgroup | sed "s,.*/,,") $(probe | cut -d" " -f5)"' output
	cluster_up
	output=$(run -n2 --gres=gpu:1 sh -c "$names")
	equal "$(field gpus "$output")" '0 0'
	refute "$output" 'task_[0-9]'
	output=$(run -n4 --gres=gpu:2 --gpu-bind=map_gpu:0,1 sh -c "$names")
	equal "$(field gpus "$output")" '0 1 0 1'
	equal "$(field group "$output")" "task_0 task_1 $([ "$CGROUP" = v2 ] && echo task_0 task_1 || echo task_2 task_3)"
	if since 25.05; then equal "$(field group "$(run -n2 --wait-for-children sh -c "$names")")" 'task_0 task_1'; fi
	nothing_left
}

two_node_jobs() { job -N2 -n4 --gpus-per-task=1; }

case_two_nodes() {
	NODES='n[1-2]' NODE="$HARDWARE Gres=gpu:2" SLURM_EXTRA=JobAcctGatherType=jobacct_gather/cgroup
	GRES_CONF=$'NodeName=n1 Name=gpu File=/dev/gpu[0-1]\nNodeName=n2 Name=gpu File=/dev/gpu[2-3]'
	without_pairing
	compare two_node_jobs
	equal "$(field gpus "$(</tmp/cgroup_pinfold)")" '0,2,3 1,2,3 0,1,2 0,1,3' # each slurmd fences its own two
}

frequency_job() {
	observe run -c2 --cpu-freq=Performance sh -c \
		'echo "$(probe) $(cd /sys/devices/system/cpu; grep -il performance cpu?/cpufreq/scaling_governor | xargs)"'
}

case_cpu_frequency() {
	trap no_cpufreq EXIT
	fake_cpufreq
	SELECT=CR_Core NODE=$HARDWARE GRES_CONF=''
	compare frequency_job @
	expect "$(</tmp/cgroup_pinfold)" 'cpus=0,4 .* cpu0/[a-z_/]* cpu4/[a-z_/]*$'
}

three_cpus() { job -c3; }

geometry() {
	NODE=$1 GRES_CONF='' SLURM_EXTRA=${2:-}
	compare three_cpus @
}

case_cpus_alone() { geometry CPUs=8; }
case_one_thread_per_core() { geometry 'Sockets=2 CoresPerSocket=2 ThreadsPerCore=1'; }
case_boards_and_numa_sockets() {
	geometry 'Boards=2 SocketsPerBoard=1 CoresPerSocket=2 ThreadsPerCore=2' SlurmdParameters=numa_node_as_socket
}
case_smaller_than_the_hardware() { geometry 'Sockets=1 CoresPerSocket=3 ThreadsPerCore=2' SlurmdParameters=l3cache_as_socket; }
case_larger_than_the_hardware() { geometry 'Sockets=2 CoresPerSocket=5 ThreadsPerCore=2' SlurmdParameters=config_overrides; }

oom_kill_step() {
	run -n2 --mem=40 --oom-kill-step=1 sh -c '[ $SLURM_PROCID = 0 ] && exec tail /dev/zero; sleep 100; echo survived' >/tmp/out || true
	succeeds_without survived cat /tmp/out
	settle
}

case_oom_kill_step() {
	since 24.11 || skip "OOMKillStep came with Slurm 24.11"
	compare oom_kill_step
	expect "$(</tmp/cgroup_pinfold)" OUT_OF_MEMORY
}

resized_job() {
	observe batch --mem=300 'probe -v; scontrol update JobId=$SLURM_JOB_ID MinMemoryNode=100; sleep 3; probe -v'
}

case_memory_resize() {
	since 26.05 || skip "running jobs shrink from Slurm 26.05"
	SLURM_EXTRA=PrologFlags=Contain # Slurm resizes only jobs that have an extern step
	compare resized_job
	equal "$(field mem "$(</tmp/cgroup_pinfold)")" '300 100'
}

case_switch_under_a_running_job() {
	local job plugin first now
	TASK_PLUGIN=$STOCK,task/affinity
	cluster_up
	rm -f /tmp/ask /tmp/answer
	mkfifo -m 666 /tmp/ask /tmp/answer
	job=$(as alice sbatch --parsable -o /tmp/asked.out -n2 -c2 --gres=gpu:2 --mem=200 --wrap \
		'while read -r _ </tmp/ask; do { srun -n1 --exact --gres=gpu:1 --mem=50 probe; probe -v; } >/tmp/answer; done')
	for plugin in "" "$PINFOLD" "$STOCK"; do
		[ -z "$plugin" ] || switch_to "$plugin,task/affinity"
		echo >/tmp/ask
		now=$(</tmp/answer)
		cat /tmp/asked.out # what srun complained of, shown if the case fails
		equal "$now" "${first:=$now}"
		# srun ends before slurmctld hears that the step has. Until then the next step would get the other core and GPU.
		await no_srun_steps
	done
	equal "$(field gpus "$now" | tr ' ' '\n' | sort | xargs)" '0 0,1'
	logged "pinfold: job $job: cores"
	scancel "$job"
	nothing_left
}
