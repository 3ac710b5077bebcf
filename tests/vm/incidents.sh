# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# The five failures that pinfold exists to end, each beside what task/cgroup does.
# Cores 0 to 3 are CPUs 0,4 / 2,6 / 1,5 / 3,7. GPUs 0 and 1 are on socket 0, 2 and 3 on socket 1.

reconfigure() {
	write_conf
	scontrol reconfigure
	sleep 3
	await listening 6818
	await listening 6817
}

case_a_fences_that_are_off() {
	trap plain_gpus EXIT
	disguise_gpus
	touch /dev/plain
	CGROUP_CONF='' NODE="$HARDWARE Gres=gpu:3"
	GRES_CONF=$'Name=gpu File=/dev/gpu0\nName=gpu File=/dev/tty1\nName=gpu File=/dev/plain'
	TASK_PLUGIN=$STOCK
	cluster_up
	equal "$(field gpus "$(run --gres=gpu:1 probe)")" 0,1,2,3
	not_logged 'Constrain|PCI'

	switch_to "$PINFOLD"
	await grep -q 'PCI .*every job' "$LOG"
	logged 'warning: pinfold: ConstrainDevices is off.*Fix: ConstrainDevices=yes'
	logged 'warning: pinfold: ConstrainCores is off'
	logged 'warning: pinfold: ConstrainRAMSpace is off'
	logged 'warning: pinfold: gres.conf has 1 File= that is not a device'
	equal "$(grep -c 'leads to the GPU at PCI' "$LOG")" 3
	not_logged "GPU at PCI $(basename "$(pci_function gpu0)")"
	run --gres=gpu:1 true
	logged 'pinfold: job 2: .* devices allowed /dev/gpu0, denied /dev/tty1 \(not enforced\)'

	use_spank
	switch_to task/affinity
	logged 'pinfold: TaskPlugin fences nothing'
}

case_a_the_log_names_each_device() {
	trap plain_gpus EXIT
	disguise_gpus
	DEBUG_FLAGS=,Gres GRES_CONF=$(</project/etc/gres.conf)
	use_spank
	cluster_up
	equal "$(field gpus "$(run -n2 -c2 --gpus-per-task=1 --gres-flags=enforce-binding --ntasks-per-socket=2 probe)" | wc -w)" 2
	logged 'pinfold: cores enforced, memory enforced, swap not enforced, devices enforced'
	logged 'pinfold: job 1: cores [0-9,-]+, CPUs [0-9,-]+, memory 80 MiB, devices allowed /dev/gpu.,/dev/gpu., denied /dev/gpu.,/dev/gpu.$'
	equal "$(grep -cE 'pinfold: (job|step|task [01]) is (allowed|denied) device' "$LOG")" 16
	not_logged '(warning|error): pinfold'
}

stale_controller() {
	NODE='CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=1' GRES_CONF='' TASK_PLUGIN=$1
	SLURM_EXTRA=SlurmdParameters=config_overrides
	cluster_up
	NODE=$HARDWARE
	switch_to "$1"
}

case_b_stale_controller() {
	local output held
	stale_controller "$STOCK,task/affinity"
	if [ "$CGROUP" = v1 ]; then
		expect "$(run --exclusive probe || true)" 'cpuset/.*/cgroup.procs failed: No space left on device'
	else
		# With every core held by another job, stock still finds CPUs for this one.
		held=$(allocate -n4 -m block:block)
		expect "$(run -c2 probe)" '^task='
		scancel "$held"
	fi
	logged 'xcpuinfo_abs_to_mac: failed'

	stale_controller "$PINFOLD,task/affinity"
	expect "$(pinfold check || true)" 'slurmctld has this node as 2x4x1 .* the line says 2x2x2'
	output=$(batch --exclusive 'probe; srun -n8 probe')
	expect "$output" 'warning: slurmctld counts 8 cores on this node and slurmd counts 4: restart slurmctld'
	equal "$(grep -c '^task=' <<<"$output")" 9
	expect "$output" '^task=0 cpus=0-7'
	equal "$(last_job_state)" COMPLETED
	expect "$(batch -n4 -m block:cyclic probe)" 'step refused: slurmctld counts 8 cores'
	equal "$(last_job_state)" FAILED
	equal "$(sinfo -ho '%t %200E' | xargs)" 'drain pinfold: slurmctld counts 8 cores on this node and slurmd counts 4: restart slurmctld'
}

case_c_reserved_cores() {
	NODE="$HARDWARE CoreSpecCount=1" GRES_CONF='' SLURM_EXTRA=AllowSpecResourcesUsage=yes TASK_PLUGIN=$PINFOLD
	cluster_up
	logged 'Reserved machine CPU IDs: 3,7'
	logged 'pinfold: reserved: abstract cores 3, abstract CPUs 6-7, kernel CPUs 3,7'
	equal "$(field cpus "$(run --exclusive probe)")" 0-2,4-6
	equal "$(field cpus "$(run --core-spec=0 probe)")" 0-7
	equal "$(field cpus "$(run --thread-spec=2 probe)")" 0-2,4-6

	NODE="$HARDWARE CoreSpecCount=0"
	reconfigure
	if ! since 23.11; then
		equal "$(field cpus "$(run --exclusive probe)")" 0-2,4-6
		# 23.02's slurmd looks at its node's record before it reads the new line, and so sees no change.
		since 23.02 || logged 'core 3 is no longer reserved, but .* restart slurmd and then slurmctld'
		expect "$(pinfold check || true)" "slurm.conf:[0-9]+: warning: slurmctld reserves cores '3' and the line reserves ''"
		restart_slurmd
		systemctl restart slurmctld
	fi
	await node_is idle
	equal "$(field cpus "$(run --exclusive probe)")" 0-7
}

# A job that is older than the reservation holds cores that the node keeps for itself.
case_c_allocation_with_reserved_cores() {
	local job
	since 23.02 && skip "from Slurm 23.02 a node whose reservation differs from the controller's is invalid"
	NODE=$HARDWARE GRES_CONF='' TASK_PLUGIN=$STOCK,task/affinity
	cluster_up
	job=$(allocate --exclusive)
	NODE="$HARDWARE CpuSpecList=0-1"
	switch_to "$TASK_PLUGIN"
	equal "$(field cpus "$(run --jobid="$job" probe)")" 0-7
	switch_to "$PINFOLD,task/affinity"
	equal "$(field cpus "$(run --jobid="$job" probe)")" 1-3,5-7
	logged 'allocated reserved CPUs 0,4, which the step does not get'
	equal "$(field cpus "$(run --jobid="$job" -n8 probe)" | wc -w)" 8
	logged 'the step cannot run without them'
}

case_c_list_in_kernel_numbers() {
	NODE="$HARDWARE CpuSpecList=0,4" GRES_CONF=''
	cluster_up
	logged 'Reserved machine CPU IDs: 0-1,4-5'
	logged 'CpuSpecList=0,4 .*kernel CPU numbers.*CpuSpecList=0-1$'
}

case_d_binding_is_visible() {
	local output
	GRES_TYPES=gpu,nic NODE="$HARDWARE Gres=gpu:2,nic:2" TASK_PLUGIN=$STOCK
	GRES_CONF='Name=gpu File=/dev/gpu0 Cores=0-1
Name=gpu File=/dev/gpu2 Cores=2-3
Name=nic File=/dev/gpu1 Cores=0-1
Name=nic File=/dev/gpu3 Cores=2-3'
	use_spank
	cluster_up
	is_silent run -c2 --gres=gpu:1 --accel-bind=v,g --cpu-bind=v,map_cpu:0 true
	expect "$(run --show-binding true)" '^pinfold: n1: task 0: CPUs'

	switch_to "$PINFOLD"
	output=$(run -c2 --gres=gpu:1 --accel-bind=v,g --cpu-bind=v,map_cpu:0 probe)
	expect "$output" "^pinfold: n1: task 0: CPUs $(field cpus "$output"), devices /dev/gpu$(field gpus "$output"), local "
	expect "$output" "^cpu-bind=MASK - n1, task  0  0 \[[1-9][0-9]*\]: mask $(mask_of "$(field cpus "$output")") set$"
	expect "$output" 'warning: --cpu-bind=map_cpu.* has no effect'
	expect "$(batch --show-binding -c2 true)" '^pinfold: n1: task 0: CPUs 0,4, devices none; memory default$'
	for output in srun sbatch salloc; do expect "$($output --help)" --show-binding; done

	switch_to "$PINFOLD,task/affinity"
	output=$(run -n2 -c4 --gres=gpu:2,nic:2 --accel-bind=v,g,n probe -v)
	equal "$(field cpus "$output") $(field gpus "$output") $(field cuda "$output")" '0,2,4,6 1,3,5,7 0,1 2,3 0 0'
	equal "$(grep -c ", local " <<<"$output")" 2
	equal "$(field gpus "$(run -n2 -c4 --gres=gpu:2 --accel-bind=g probe)")" '0 2'
}

case_e_enforce_binding() {
	local enforce=(-n1 --gres=gpu:1 --gres-flags=enforce-binding) refusal
	refusal='enforce-binding cannot be met: cores 2 \(CPUs 1,5\) are on another socket than /dev/gpu0, because gres.conf'
	NODE="$HARDWARE Gres=gpu:2" GRES_CONF='Name=gpu File=/dev/gpu[0-1] Cores=2-3' TASK_PLUGIN=$STOCK,task/affinity
	cluster_up
	equal "$(field cpus "$(run -c2 "${enforce[@]}" probe)")" 1,5

	switch_to "$PINFOLD,task/affinity"
	logged 'warning: pinfold: Cores=2-3 is wrong for /dev/gpu0,/dev/gpu1.* Fix: Cores=0-1$'
	expect "$(refused -c2 "${enforce[@]}")" "$refusal"
	equal "$(last_job_state)" FAILED
	expect "$(batch -c2 "${enforce[@]}" probe)" "$refusal"
	equal "$(last_job_state)" FAILED
	expect "$(as alice salloc -c2 "${enforce[@]}" srun probe 2>&1 || true)" "$refusal"
	equal "$(last_job_state) $(node_state)" 'FAILED idle'
	equal "$(run -n1 -c2 --gres=gpu:1 probe | cut -d' ' -f2)" cpus=1,5
	expect "$(run --exclusive "${enforce[@]}" probe)" 'The step runs, as the job holds the whole node'

	use_spank enforce-binding=warn sometimes
	switch_to "$TASK_PLUGIN"
	refusal=$(run -c2 "${enforce[@]}" probe)
	expect "$refusal" 'The step runs, as this site only warns'
	expect "$refusal" "ignoring 'sometimes' in plugstack.conf"
}

case_e_site_default_only_warns() {
	since 23.11 || skip "ENFORCE_BINDING_GRES came with Slurm 23.11"
	NODE="$HARDWARE Gres=gpu:2" GRES_CONF='Name=gpu File=/dev/gpu[0-1] Cores=2-3' SELECT+=,ENFORCE_BINDING_GRES
	cluster_up
	expect "$(run -n1 -c2 --gres=gpu:1 probe)" "The step runs, as enforce-binding is this site's default"
}

# With a core of each socket offline, Slurm's own map names CPUs that are not there.
case_sparse_numbering() {
	trap 'cluster_down; set_online 1 2 3 6 7' EXIT
	cluster_down
	set_online 0 2 3 6 7
	NODE='Sockets=2 CoresPerSocket=1 ThreadsPerCore=2' GRES_CONF='' TASK_PLUGIN=$STOCK
	cluster_up
	if [ "$CGROUP" = v1 ]; then
		expect "$(run --exclusive probe || true)" 'task 0 launch failed'
		logged 'cpuset.cpus: Invalid argument'
	else
		equal "$(field cpus "$(run --exclusive probe)")" 0-1
	fi
	switch_to "$PINFOLD,task/affinity"
	equal "$(field cpus "$(batch --exclusive probe)")" 0-1,4-5
	equal "$(field cpus "$(run -n2 -c2 probe)")" '0,4 1,5'
	equal "$(field cpus "$(run -n4 probe)")" '0 4 1 5'
}
