# shellcheck shell=bash
# shellcheck disable=SC2034 # cluster.sh reads the settings
# choose-cores. Cores 0 to 3 have CPUs 0,4 / 2,6 / 1,5 / 3,7.

# shellcheck source=tests/lab/manual.sh
. /project/tests/lab/manual.sh
# shellcheck source=tests/vm/cores.bash
. /project/tests/vm/cores.bash
# shellcheck source=tests/vm/churn.bash
. /project/tests/vm/churn.bash

case_every_kind_of_step() {
	SLURM_EXTRA=$'PrologFlags=Contain\nLaunchParameters=use_interactive_step\nInteractiveStepOptions="--interactive probe"'
	cores_up node
	start_job -c2 $RIGHT
	expect "$(scontrol -d show job "$job")" 'CPU_IDs=0-1 '
	equal "$(cpus_of_pid "$pid")" 1,5
	logged "job $job: cores 2 in place of 0, CPUs 1,5"
	logged "job $job step extern: user [^,]*, CPUs 1,5,"
	equal "$(cpus_of --jobid="$job" -c2)" 1,5
	equal "$(cpus_of --jobid="$job" -n2 -c1 --cpu-bind=threads)" '1 5'
	equal "$(cpus_of --jobid="$job" -c2 --cpu-bind=ldoms)" 1,5
	equal "$(cpus_of --jobid="$job" --cpu-bind=mask_cpu:0x20)" 5
	not_logged 'tasks moved'
	equal "$(field cpus "$(batch -c2 $RIGHT 'probe; srun probe')")" '3,7 3,7'
	expect "$(as alice salloc -c2 $RIGHT 2>&1)" 'cpus=3,7'
	logged 'step interactive: .* CPUs 3,7'
	end_job "$job"

	# The extern step has taken up the choice, and there is no batch step.
	job=$(allocate -n2 -c2 -m block:block --gres=gpu:right:2)
	equal "$(cpus_of --jobid="$job" -n2 -c2 --pinfold=cpu)" '1,5 3,7'
	end_job "$job"
	equal "$(cpus_of --exclusive -n4 -c2 -m block:block $RIGHT)" '0,4 2,6 1,5 3,7'
	no_refusal
	nothing_left
}

case_without_affinity_or_with_it_first() {
	TASK_PLUGIN=$PINFOLD
	cores_up node
	equal "$(field cpus "$(batch -c2 $RIGHT 'probe; srun probe')")" '1,5 1,5'
	switch_to "task/affinity,$PINFOLD"
	if since 23.11; then
		equal "$(cpus_of -c2 $RIGHT)" 1,5
	else
		equal "$(cpus_of -c2 $RIGHT)" 0,4
		logged 'choose-cores=node acts as off: task/affinity comes first'
	fi
	no_refusal
}

case_suspend_and_requeue() {
	local first script_pid
	cores_up node
	start_job -c2 $RIGHT
	first=$job script_pid=$pid
	scontrol suspend "$first"
	# The next job gets the suspended one's abstract core, and so its real one.
	start_job -c2 $LEFT
	expect "$(scontrol -d show job "$job")" 'CPU_IDs=0-1 '
	equal "$(cpus_of_pid "$pid")" 1,5
	equal "$(cpus_of -c2 $RIGHT)" 3,7
	end_job "$job"
	scontrol resume "$first"
	equal "$(cpus_of_pid "$script_pid")" 1,5

	scontrol requeuehold "$first"
	await test ! -e "/proc/$script_pid"
	await no_steps
	start_job -c2 $RIGHT
	equal "$(cpus_of_pid "$pid")" 1,5
	job=$first
	await scontrol update JobId="$job" StartTime=now
	scontrol release "$job"
	await_script
	equal "$(cpus_of_pid "$pid")" 3,7
	no_refusal
}

case_oversubscribe() {
	SLURM_EXTRA='PartitionName=DEFAULT OverSubscribe=FORCE:2'
	cores_up node
	local seen='' thread
	for gres in $RIGHT $RIGHT $LEFT --gres=none --gres=none $LEFT; do
		start_job -c2 "$gres"
		thread=$(scontrol -d show job "$job" | grep -oE 'CPU_IDs=[0-9]+')
		seen+="$thread $(cpus_of_pid "$pid")"$'\n'
	done
	expect "$seen" '^CPU_IDs=0 1,5'
	# Six jobs, on four abstract cores and four real ones, in four pairs.
	equal "$(for part in 1 2 1,2; do cut -d' ' -f$part <<<"$seen" | sort -u | grep -c .; done | xargs)" '4 4 4'
	no_refusal
}

case_killed_slurmstepd() {
	local stepd
	cores_up node
	job=$(allocate -c2 $RIGHT)
	as alice srun --jobid="$job" -c2 sh -c "$STAY" >/dev/null 2>&1 &
	await_script
	stepd=$(awk '/^PPid/ { print $2 }' "/proc/$pid/status")
	kill -KILL "$stepd"
	equal "$(cpus_of_pid "$pid")" 1,5
	equal "$(cpus_of -c2 $RIGHT)" 3,7

	# With no process, the job loses its cores, although its cgroups are still there.
	local between_steps=$job
	kill -KILL "$pid"
	await test ! -e "/proc/$pid"
	start_job -c2 $RIGHT
	equal "$(cpus_of_pid "$pid")" 1,5
	equal "$(cpus_of --jobid="$between_steps" --overlap -c2)" 3,7
	no_refusal
}

case_lost_spool_and_the_way_back() {
	local first script_pid
	cores_up node
	start_job -c2 $RIGHT
	first=$job script_pid=$pid
	rm $SPOOL/pinfold-*
	equal "$(cpus_of -c2 $RIGHT)" 3,7
	systemctl stop slurmd
	truncate -s 60 $SPOOL/pinfold-n1.cores
	set_choice off
	equal "$(cpus_of --jobid="$first" -c2)" 1,5
	equal "$(sorted_cpus_of -n3 -c2 -m block:block)" '0,4 2,6 3,7'
	equal "$(cpus_of_pid "$script_pid")" 1,5
	test ! -e $SPOOL/pinfold-n1.identity
	end_job "$first"
	start_job -c2 $RIGHT
	equal "$(cpus_of_pid "$pid")" 0,4
	equal "$(cpus_of --jobid="$job" -c2)" 0,4
	test -e $SPOOL/pinfold-n1.identity

	# A job of task/cgroup keeps its core when the setting is turned on.
	end_job "$job"
	switch_to "$STOCK,task/affinity"
	start_job -c2
	TASK_PLUGIN=$PINFOLD,task/affinity
	set_choice node
	equal "$(cpus_of -c2 $RIGHT)" 1,5
	equal "$(cpus_of -c4 $LEFT)" 1-2,5-6
	no_refusal
}

case_the_manual() {
	use_spank
	cluster_up
	bash -e <(block shared-nodes.md turn-on)
	await listening 6818
	logged 'choose-cores=socket: '
	set_choice node
	start_job -c2 $RIGHT
	expect "$(bash -e <(block shared-nodes.md turn-off))" 'roll-back: +(not safe|unknown)'
	await listening 6818
	expect "$(pinfold status)" "roll-back: +not safe until .*: $job$"
	end_job "$job"
	expect "$(as alice pinfold status)" 'roll-back: +safe'
}

case_a_job_without_a_cpuset() {
	local fenced=$CGROUP_CONF
	CGROUP_CONF=${CGROUP_CONF/ConstrainCores=yes/}
	cores_up node
	logged 'choose-cores=node acts as off: without ConstrainCores=yes'
	start_job -c2 $RIGHT
	equal "$(cpus_of_pid "$pid")" 0,4
	CGROUP_CONF=$fenced
	set_choice node
	equal "$(cpus_of -c2 $RIGHT)" 2,6
	expect "$(<$SPOOL/pinfold-n1.cores)" 'runs without a cpuset'
	end_job "$job"
	equal "$(cpus_of -c2 $RIGHT)" 1,5
}

# After `touch /tmp/hold` the next job stays in its prolog, until `echo >/tmp/gate`.
use_gate() {
	# shellcheck disable=SC2016 # for the prolog's shell
	printf '#!/bin/sh\n[ ! -e /tmp/hold ] || { rm /tmp/hold; read -r _ </tmp/gate; }\nexit 0\n' >/tmp/prolog
	chmod +x /tmp/prolog
	rm -f /tmp/gate /tmp/hold && mkfifo /tmp/gate
	SLURM_EXTRA=Prolog=/tmp/prolog
}

case_a_job_that_never_starts_leaves_nothing() {
	use_gate
	cores_up node
	touch /tmp/hold
	job=$(as alice sbatch --parsable -o /dev/null -c2 $RIGHT --wrap true)
	await test ! -e /tmp/hold
	scancel "$job"
	echo >/tmp/gate
	await job_ended "$job"
	equal "$(cpus_of -c2 $RIGHT)" 1,5
	expect "$(refused -c2 $RIGHT --cpu-bind=map_cpu:7)" 'CPU binding outside of job step allocation'
	settle
	equal "$(cpus_of -c4 --gres=gpu:right:2)" 1,3,5,7
	equal "$(field cpus "$(batch --exclusive 'srun -n1 -c8 --cpu-bind=mask_cpu:0x11 probe')")" 0,4
	no_refusal
}

# What the steps of a job with every core get. With --exclusive it would wait for the GPU of a suspended job.
steps_of_whole_node() {
	batch -n4 -c2 --gres=gpu:right:2 "srun --exact -n1 -c2 --gres=none --cpu-bind=mask_cpu:0x11 probe
		srun --exact -n1 -c4 $RIGHT --gres-flags=enforce-binding probe; srun -n4 -c2 -m block:block probe" | grep ^task= | sort
}

case_a_whole_node_beside_a_suspended_job() {
	local before
	GRES_CONF=$'Name=gpu Type=left File=/dev/gpu[0-1] Cores=0-1\nName=gpu Type=right File=/dev/gpu[2-3] Cores=2-3'
	TASK_PLUGIN=$STOCK,task/affinity
	cores_up node
	before=$(steps_of_whole_node)
	equal "$(grep -c ^task= <<<"$before")" 6
	switch_to "$PINFOLD,task/affinity"
	start_job -c4 $LEFT # one core stays free for the other GPU of that socket
	logged "job $job: cores 0,2 in place of 0-1,"
	scontrol suspend "$job"
	equal "$(steps_of_whole_node)" "$before"
	equal "$(cpus_of_pid "$pid")" 0-1,4-5
	no_refusal
}

case_masks_follow_the_job() {
	local output
	cores_up node
	equal "$(sorted_cpus_of -n2 -c2 --ntasks-per-socket=1 --gres=gpu:right:2 -m block:block --cpu-bind=cores)" '1,5 3,7'
	output=$(run -c2 $RIGHT --cpu-bind=mask_cpu:0x10 probe)
	equal "$(field cpus "$output")" 5
	expect "$output" 'warning: the CPUs in --cpu-bind were moved with the step, which choose-cores has put on CPUs 1,5'
	# A nested srun inherits the outer step's mask, and neither sees what slurmd has told slurmstepd.
	output=$(SLURM_PINFOLD_MASK_CORES='0>3' run -c2 $RIGHT sh -c 'env | grep MASK_CORES; srun --overlap probe')
	equal "$output" 'task=0 cpus=1,5 mems=0-1 mem=40 gpus=2'
	no_refusal
}

case_cpu_frequency_and_spank_see_the_real_cores() {
	trap no_cpufreq EXIT
	fake_cpufreq
	use_spank choose-cores=node
	PLUGSTACK+=$'\nrequired /lab/spank_cores.so'
	cluster_up
	equal "$(run -c2 $RIGHT --cpu-freq=Performance sh -c 'cd /sys/devices/system/cpu; grep -il performance cpu?/cpufreq/scaling_governor' | xargs)" \
		'cpu1/cpufreq/scaling_governor cpu5/cpufreq/scaling_governor job_cores=2 step_cores=2'
}

# Only the extern step is outside the job's namespaces.
in_namespaces() {
	local first
	since 25.11 || skip 'namespace/linux came with 25.11'
	trap 'rm /etc/slurm/namespace.yaml' EXIT
	printf 'defaults:\n  auto_base_path: true\n  base_path: /var/namespaces\n  dirs: /dev/shm\n  clone_ns_flags: [%s]\n' "$1" >/etc/slurm/namespace.yaml
	SLURM_EXTRA=$'PrologFlags=Contain\nNamespaceType=namespace/linux'
	cores_up node
	start_job -c2 $RIGHT
	first=$job
	[[ $(run --jobid="$first" readlink "/proc/self/ns/$2") == "$2:"* && $(run --jobid="$first" readlink "/proc/self/ns/$2") != "$(readlink "/proc/self/ns/$2")" ]]
	equal "$(cpus_of --jobid="$first" -n2 -c1 --cpu-bind=threads)" '1 5'
	equal "$(cpus_of --jobid="$first" --cpu-bind=mask_cpu:0x20)" 5
	equal "$(field cpus "$(batch -c2 $RIGHT 'probe; srun probe')")" '3,7 3,7'
	rm $SPOOL/pinfold-*
	equal "$(sorted_cpus_of -n3 -c2 -m block:block)" '0,4 2,6 3,7'
	equal "$(cpus_of --jobid="$first" -c2)" 1,5
	pinfold audit
	end_job "$first"
	no_refusal
	nothing_left
}

case_in_user_and_pid_namespaces() { in_namespaces CLONE_NEWPID,CLONE_NEWUSER user; }
case_in_a_pid_namespace() { in_namespaces CLONE_NEWPID pid; }

# Another job takes the cores beside the GPU while the first is in its prolog.
case_long_prolog_and_a_stopped_holder() {
	local held holder
	use_gate
	cores_up node
	touch /tmp/hold
	run -c1 $RIGHT --hint=nomultithread probe >/tmp/held &
	held=$!
	await test ! -e /tmp/hold
	start_job -c2 $RIGHT
	equal "$(cpus_of_pid "$pid")" 1,5
	echo >/tmp/gate
	wait $held
	equal "$(field cpus "$(</tmp/held)")" 3
	await job_ended 1

	perl -e 'open F, "+<", shift or die; fcntl F, 7, $lock = pack "s s x4 q q q", 1, 0, 0, 0, 0 or die; kill STOP => $$' $SPOOL/pinfold-n1.cores-lock &
	holder=$!
	await grep -q stopped "/proc/$holder/status"
	equal "$(cpus_of --jobid="$job" --cpu-bind=mask_cpu:0x22)" 1,5
	not_logged 'cannot lock'
	equal "$(sorted_cpus_of -n3 -c2 -m block:block)" '0,4 2,6 3,7'
	kill -KILL $holder
	logged 'the map of cores stays as it is: cannot lock'
	no_refusal
}

case_sockets_and_reserved_cores() {
	NODE+=' CpuSpecList=4-5'
	cores_up node
	equal "$(cpus_of -c2 $RIGHT)" 3,7
	NODE=${NODE% *} SELECT=CR_Socket_Memory
	cores_up node
	logged 'choose-cores=node acts as socket: under CR_Socket'
	equal "$(cpus_of -c4 $RIGHT)" 0,2,4,6
}

# The second node has half of the cores, and a slurmd that knows only its own jobs.
case_unlike_nodes_and_no_allocation() {
	NODES='n[1-2]'
	use_spank choose-cores=node
	cluster_up
	cluster_down
	rm -rf /var/lib/slurm/slurmctld/*
	sed -i "s/^NodeName=n\[1-2\] Port=[^ ]* \(.*\)/NodeName=n1 Port=6818 RealMemory=$MEMORY Sockets=1 CoresPerSocket=2 ThreadsPerCore=2 Gres=gpu:left:2,gpu:right:2\nNodeName=n2 Port=6819 \1\nSlurmdParameters=config_overrides/" /etc/slurm/slurm.conf
	systemctl start slurmctld slurmd
	start_second_slurmd
	await node_is idle
	equal "$(cpus_of -N2 -n2 -c2 $RIGHT)" '0,4 1,5'
	succeeds_without 'tasks moved' cat /var/log/slurm/slurmd-n2.log

	start_job -w n2 -c2 $RIGHT
	equal "$(field cpus "$(srun --no-allocate -w n2 probe 2>&1)")" 0,4
}

case_churn() { churn 20 3; }
slow_long_churn() { churn 200 12; }
slow_long_churn_with_extern_steps() { SLURM_EXTRA=PrologFlags=Contain && churn 100 10; }
