# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# Under every fault, a task is fenced or does not start.

# shellcheck source=tests/vm/injection.sh
. /project/tests/vm/injection.sh

case_a_sample_of_failing_calls() {
	cluster_with_tracer
	sweep by_srun sample 'bpf|devices|procs|/proc/|write.*memory' >/dev/null
	sweep by_sbatch sample 'cpuset\.|read.*memory' >/dev/null
}

slow_every_failing_call() {
	CGROUP_CONF+=$'\nConstrainSwapSpace=yes'
	cluster_with_tracer
	sweep by_srun cat
	sweep by_sbatch cat
}

device_fault() {
	fault=(-e trace=bpf -e "inject=bpf:$1")
	[ "$CGROUP" = v2 ] || fault=(-e trace=write -e "inject=write:$2" -P "/sys/fs/cgroup/devices/slurm_n1/uid_1000/job_$(next_job)/devices.deny")
}

case_device_rules_that_only_seem_to_be_set() {
	local fault output
	cluster_with_tracer
	printf '#!/bin/sh\ntouch /tmp/epilog-ran\n' | install -m 755 /dev/stdin /tmp/epilog
	run --gres=gpu:1 --task-epilog=/tmp/epilog true
	rm /tmp/epilog-ran

	device_fault retval=0 retval=11
	output=$(traced "${fault[@]}" -- by_sbatch)
	expect "$output" 'the fence does not hold: the task can open /dev/gpu1'
	refute "$output" '^task='
	equal "$(last_job_state)" FAILED

	device_fault retval=0 retval=11
	expect "$(traced "${fault[@]}" -- refused --gres=gpu:1 --task-epilog=/tmp/epilog)" 'the fence does not hold'
	device_fault error=EPERM error=EPERM
	expect "$(traced "${fault[@]}" -- refused --gres=gpu:1 --task-epilog=/tmp/epilog)" 'step refused'
	[ ! -e /tmp/epilog-ran ] || fail "the user's task epilog ran without a fence"
}

case_extern_step() {
	local fault
	SLURM_EXTRA=PrologFlags=Contain
	cluster_with_tracer
	device_fault error=EPERM error=EPERM
	refute "$(traced "${fault[@]}" -- as alice salloc --gres=gpu:1 srun probe 2>&1 || true)" '^task='
	logged '\[1.extern\] error: pinfold: step refused'
	# The extern step comes before slurmd can rewrite this file.
	rm /var/lib/slurm/slurmd/n1/pinfold-n1.survey
	equal "$(field gpus "$(run --gres=gpu:1 probe)")" 0
	nothing_left
}

case_task_that_cannot_be_moved() {
	local job
	[ "$CGROUP" = v2 ] || skip "v1 tasks inherit their groups, and the sweep covers slurmstepd's move"
	cluster_with_tracer
	job=/sys/fs/cgroup/system.slice/n1_slurmstepd.scope/job_1
	expect "$(traced -e trace=write -e inject=write:error=EIO -P "$job/step_0/user/task_special/cgroup.procs" -- refused)" \
		'step refused: process [0-9]+ is in cgroup .*/slurm, outside .*/user'
	job=${job%1}2
	expect "$(traced -e trace=write -e inject=write:error=EIO:when=2 -P "$job/step_0/user/task_special/cgroup.procs" -- refused -n3)" \
		'step refused: process [0-9]+ is in cgroup .*/slurm, outside .*/user'
}

# cpuset_controller +|-
cpuset_controller() {
	local order=() file
	if [ "$CGROUP" = v1 ]; then
		[ "$1" = - ] || mountpoint -q /sys/fs/cgroup/cpuset || mount -t cgroup -o cpuset cgroup /sys/fs/cgroup/cpuset
		[ "$1" = + ] || umount /sys/fs/cgroup/cpuset
		return
	fi
	[ "$1" = + ] || order=(-depth)
	find /sys/fs/cgroup/system.slice "${order[@]}" -type d | while read -r file; do
		[ "$1" = - ] || [[ $file == *.slice || $file == *.scope ]] || continue
		echo "$1cpuset" >"$file/cgroup.subtree_control"
	done
}

case_missing_controller() {
	cluster_up
	sed -i /CgroupAutomount/d /etc/slurm/cgroup.conf
	[ "$CGROUP" = v2 ] || restart_slurmd
	trap 'cpuset_controller +' EXIT
	cpuset_controller -
	expect "$(pinfold check || true)" 'cgroup.conf:1: error: the cpuset cgroup controller does not reach'
	expect "$(batch probe)" 'step refused: the cpuset cgroup controller is not available'
	equal "$(last_job_state)" FAILED
	expect "$(sinfo -ho '%t %200E')" '^drain pinfold: the cpuset cgroup controller is not available'
	cpuset_controller +
	scontrol update NodeName=n1 State=RESUME
	equal "$(field cpus "$(run -c2 probe)")" 0,4
	pinfold check
}

case_device_file_with_new_numbers() {
	local spare
	trap make_gpus EXIT
	spare=$(grep -l payload /sys/class/nvme/nvme*/serial)
	for TASK_PLUGIN in "$STOCK" "$PINFOLD"; do
		make_gpus
		cluster_up
		pinfold check >/dev/null # notes the numbers, as the health check does when slurmd starts
		rm /dev/gpu1
		# shellcheck disable=SC2046 # major and minor
		mknod -m 666 /dev/gpu1 c $(tr : ' ' <"${spare%/*}/dev")
		echo "$TASK_PLUGIN $(field gpus "$(run --gres=gpu:1 probe)")"
	done >/tmp/opened
	equal "$(xargs </tmp/opened)" "$STOCK 0,1 $PINFOLD 0"
	logged 'warning: pinfold: device file /dev/gpu1 has new numbers'
	expect "$(pinfold check || true)" 'gres.conf:1: warning: /dev/gpu1 has other numbers than earlier'
	restart_slurmd
	pinfold check
}

case_cpus_offline_and_back() {
	local job state
	trap 'set_online 1 2 6' EXIT
	cluster_up
	job=$(allocate --exclusive)
	set_online 0 6
	expect "$(run --jobid="$job" probe)" 'allocated CPU 6 is offline'
	expect "$(pinfold check || true)" 'CPU 6 is offline'
	set_online 0 2
	expect "$(refused --jobid="$job" -n4 -c2)" 'step refused: allocated core 1 is offline \(CPUs 2,6\)'
	expect "$(sinfo -ho %200E)" '^pinfold: allocated core 1 is offline'
	for state in DRAIN FAIL; do
		scontrol update NodeName=n1 State=RESUME
		scontrol update NodeName=n1 State=$state Reason="mine, $state"
		expect "$(refused --jobid="$job")" 'is offline'
		equal "$(sinfo -ho %E)" "mine, $state"
	done
	set_online 1 2 6
	scontrol update NodeName=n1 State=RESUME
	equal "$(field cpus "$(run --jobid="$job" probe)")" 0-7
	[ "$CGROUP" = v2 ] || logged 'CPUs 2,6 are back online'
}

case_cpus_that_slurmd_never_saw() {
	trap 'set_online 1 3 7' EXIT
	set_online 0 3 7
	NODE='Sockets=1 CoresPerSocket=3 ThreadsPerCore=2 Gres=gpu:4'
	cluster_up
	set_online 1 3 7
	equal "$(field cpus "$(run --exclusive -c6 probe)")" 0-2,4-6
	logged 'CPUs 3,7 came online after slurmd started'
}

case_cpus_withheld_above_slurm() {
	local output
	[ "$CGROUP" = v2 ] || skip "v1 refuses a cpuset that is wider than its parent"
	trap 'systemctl set-property --runtime system.slice AllowedCPUs=0-7' EXIT
	cluster_up
	systemctl set-property --runtime system.slice AllowedCPUs=1-3,5-7
	output=$(run -n2 -c2 -m block:cyclic --cpu-bind=cores probe)
	expect "$output" "warning: a cgroup above Slurm's withholds allocated CPUs 0,4,"
	refute "$(field cpus "$output")" '[04]'
	equal "$(field cpus "$output" | wc -w) $(field cpus "$(run -n2 -c2 probe)" | wc -w)" '2 2'
	settle
	equal "$(node_state)" idle
	# The kernel would give this job all of 1-3,5-7.
	expect "$(refused -c2)" "step refused: a cgroup above Slurm's withholds CPUs 0,4, which are all .*AllowedCPUs"
	settle
	expect "$(sinfo -ho '%t %200E')" "^drain pinfold: a cgroup above Slurm's withholds CPUs 0,4"
}

# The extern step comes before slurmd can rewrite the survey, and hwloc now finds another machine.
case_survey_lost_while_a_cpu_is_offline() {
	trap 'set_online 1 7' EXIT
	SLURM_EXTRA=PrologFlags=Contain
	cluster_up
	set_online 0 7
	rm /var/lib/slurm/slurmd/n1/pinfold-n1.survey
	equal "$(field cpus "$(run -c2 probe)")" 0,4
	logged '\[1.extern\] pinfold: job 1: cores 0, CPUs 0,4,'
}

# Before 24.05 slurmstepd is not told of allow_ecores. hwloc is shown that socket 1 has efficiency cores.
case_efficiency_cores() {
	since 23.02 || skip "Slurm 22.05 keeps efficiency cores anyway"
	trap 'rm /etc/default/slurmd' EXIT
	lstopo-no-graphics -f --no-io /tmp/hybrid.xml
	hwloc-annotate /tmp/hybrid.xml /tmp/hybrid.xml -- root -- cpukind 0x55 1 0 CoreType IntelCore
	hwloc-annotate /tmp/hybrid.xml /tmp/hybrid.xml -- root -- cpukind 0xaa 0 0 CoreType IntelAtom
	expect "$(HWLOC_XMLFILE=/tmp/hybrid.xml slurmd -C)" ' CPUs=4 '
	printf 'HWLOC_XMLFILE=/tmp/hybrid.xml\nHWLOC_THISSYSTEM=1\n' >/etc/default/slurmd
	SLURM_EXTRA=SlurmdParameters=allow_ecores
	cluster_up
	equal "$(field cpus "$(run --exclusive -c8 probe)")" 0-7
}

# Nothing in pinfold can stop this. docs/faults.md tells of it.
case_running_job_loses_its_core_on_v1() {
	local job task lost
	[ "$CGROUP" = v1 ] || skip "v2 gives the task its CPUs back"
	cluster_up
	allocate -c2 >/dev/null
	job=$(allocate -c2 -m block:block)
	run --jobid="$job" sleep 600 >/dev/null &
	await pgrep -U alice -x sleep >/tmp/pids
	task=$(</tmp/pids)
	read -ra lost < <(grep -oP 'Cpus_allowed_list:\s*\K.*' "/proc/$task/status" | tr , ' ')
	# shellcheck disable=SC2064 # the variable is gone by then
	trap "set_online 1 ${lost[*]}" EXIT
	set_online 0 "${lost[@]}"
	await grep -q 'cpuset:/slurm_n1/uid_1000$' "/proc/$task/cgroup"
	set_online 1 "${lost[@]}"
	run -n2 -c2 true
	expect "$(<"/proc/$task/cgroup")" 'cpuset:/slurm_n1/uid_1000$'
	equal "$(grep -oP 'Cpus_allowed_list:\s*\K.*' "/proc/$task/status")" 0-1,3-5,7
	kill "$task"
}

case_headers_of_another_build() {
	local plugin
	plugin=$(dpkg -L pinfold | grep task_cgroup_pinfold.so)
	cluster_up
	mv "$plugin" /tmp/right.so
	# shellcheck disable=SC2064 # the variable is gone by then
	trap "install /tmp/right.so $plugin" EXIT
	install /lab/stepd_step_rec_t.so "$plugin"
	refute "$(run probe || true)" '^task=' # 22.05's srun exits 0 when a root hook fails
	logged "Slurm's step record has [0-9]+ bytes.*rebuild pinfold"
	expect "$(sinfo -ho '%t %200E')" '^dr[a-z]+ pinfold: built with the headers of another Slurm'
	settle
	install /lab/slurmd_conf_t.so "$plugin"
	systemctl restart slurmd || true
	await grep -q "Slurm's config record has [0-9]* bytes.*rebuild pinfold" "$LOG"
	await systemctl -q is-failed slurmd
}

case_the_least_memory() {
	CGROUP_CONF+=$'\nMinRAMSpace=0'
	cluster_up
	expect "$(batch --mem=1 probe)" 'step refused: no task can start in a job with less than 2 MiB'
	equal "$(last_job_state)" FAILED
	batch --mem=2 true
	expect "$(last_job_state)" '^(COMPLETED|OUT_OF_MEMORY)$'
	equal "$(node_state)" idle
	nothing_left
}

oom_kills_since_boot() { awk '$1 == "oom_kill" { print $2 }' /proc/vmstat; }

# runs_out_of_memory SCRIPT: the kernel may kill a second process before the first has freed its memory.
runs_out_of_memory() {
	local before
	before=$(oom_kills_since_boot)
	run -n2 --mem=50 sh -c "$1" >/tmp/out || true
	expect "$(</tmp/out)" "pinfold: $(($(oom_kills_since_boot) - before)) oom_kill event"
	equal "$(last_job_state)" OUT_OF_MEMORY
}

case_oom_kills_with_accounting() {
	SLURM_EXTRA=JobAcctGatherType=jobacct_gather/cgroup
	cluster_up
	runs_out_of_memory '[ $SLURM_PROCID = 0 ] || tail /dev/zero; sleep 1'
}

case_late_oom_kills() {
	cluster_up
	runs_out_of_memory '[ $SLURM_PROCID = 0 ] || { sleep 2; tail /dev/zero; true; }'
}

# meddled_launch COMMAND: alice runs it on the first of two tasks, which has not reached its exec.
meddled_launch() {
	: >/tmp/launched
	{
		await pgrep -U alice slurmstepd >/tmp/pids
		as alice sh -c "$1 $(head -n 1 /tmp/pids)" >/dev/null
		! pgrep -U alice -x probe >/dev/null && ! grep -q '^task=' /tmp/launched
	} &
	traced -e trace=setpgid -e inject=setpgid:delay_enter=5s:when=1 -- run -n2 -m block:block --gpus-per-task=1 probe >/tmp/launched || true
	wait $! || fail "'$1' failed, or came too late"
	cat /tmp/launched
}

case_nothing_that_a_user_controls_does_harm() {
	local survey=/var/lib/slurm/slurmd/n1/pinfold-n1.survey forged=$'x\n[2000-01-01T00:00:00.000] forged\e[2J'
	TASK_PLUGIN=$PINFOLD
	use_spank
	cluster_with_tracer
	cp $survey /tmp/survey

	# Each launch also meets another kind of damage to the survey file.
	truncate -s 40 $survey
	equal "$(field mem "$(batch --mem=1 -J "$forged" probe)")" 30
	cmp $survey /tmp/survey
	ln -sf /etc/shadow $survey
	equal "$(field gpus "$(run --gres=gpu:1 -J "$forged" --export="ALL,SLURM_PINFOLD=$forged,SLURM_CONF=/dev/null,HWLOC_SYNTHETIC=pu:1,CGROUP_LOGLEVEL=DEBUG" \
		--cpu-bind="mask_cpu:$(printf 'f%.0s' {1..300})" probe)")" 0
	cmp $survey /tmp/survey
	logged "'x.x0a.2000-01-01T00:00:00.000.' in --pinfold or SLURM_PINFOLD"
	refute "$(<"$LOG")" $'^\\[2000|\e'
	head -c 700 /dev/urandom >$survey
	equal "$(field gpus "$(run -n2 --gres=gpu:2 --gpu-bind=mask_gpu:0xf,0xc probe)")" '0,1 0'
	cmp $survey /tmp/survey

	# From the fork to the exec, a task is its user's. The tracer holds it there until the user has acted.
	meddled_launch 'taskset -pc 0-7' >/tmp/out
	equal "$(field gpus "$(</tmp/out)")" '0 1'
	equal "$(field cpus "$(</tmp/out)" | cut -d' ' -f1)" "$(grep -oP 'pinfold: job .* step .*, CPUs \K[^ ]*(?=, memory)' "$LOG" | tail -n 1)"
	meddled_launch 'kill -KILL' >/tmp/out
	refute "$(</tmp/out)" '^task=0|cpus=[^ ]*-|gpus=.*,'
	expect "$(</tmp/out)" '^task=1 |step refused|Killed'
	equal "$(node_state)" idle
	nothing_left
}

# Where 22.05 cannot bind the NICs, it takes their indexes for those of the next kind.
case_binding_cannot_widen_a_fence() {
	GRES_TYPES=nic,gpu NODE="$HARDWARE Gres=nic:2,gpu:2" GRES_CONF=$'Name=nic File=/dev/gpu[2-3]\nName=gpu File=/dev/gpu[0-1]'
	cluster_up
	refute "$(field gpus "$(run -n2 --gres=nic:2,gpu:1 --gpu-bind=closest probe)")" 1
	logged 'devices allowed .*, denied /dev/gpu1$'
}

case_the_proof_raises_no_false_alarm() {
	trap 'make_gpus; rm -f /etc/slurm/job_container.conf' EXIT
	since 25.11 || SLURM_EXTRA=$'PrologFlags=Contain\nJobContainerType=job_container/tmpfs'
	printf 'AutoBasePath=true\nBasePath=/var/tmp/jobs\n' >/etc/slurm/job_container.conf
	# As with MIG, two GRES have one file in common.
	NODE="$HARDWARE Gres=gpu:3"
	GRES_CONF=$'Name=gpu MultipleFiles=/dev/gpu0,/dev/gpu1\nName=gpu MultipleFiles=/dev/gpu0,/dev/gpu2\nName=gpu File=/dev/gpu3'
	cluster_up
	equal "$(field gpus "$(srun -n2 --gpus-per-task=1 probe)")" '0,1 0,2'
	not_logged '(warning|error): pinfold|could not be tested'
	chmod 660 /dev/gpu3
	equal "$(field gpus "$(run --gres=gpu:1 probe)")" 0,1
	logged 'the fence around /dev/gpu3 is set, but could not be tested: Permission denied'
}

# task/affinity binds the task to its own CPUs, which must not hide that the cpuset has been widened.
case_cpuset_that_does_not_hold() {
	cluster_with_tracer
	{
		await pgrep -U alice slurmstepd >/dev/null
		find /sys/fs/cgroup/{cpuset,system.slice} -path '*/job_1*' -name cpuset.cpus 2>/dev/null | awk '{ print length, $0 }' | sort -n |
			while read -r _ file; do echo 0-7 >"$file"; done || true
	} &
	expect "$(traced -e trace=setpgid -e inject=setpgid:delay_enter=5s:when=1 -- refused -c2 --cpu-bind=cores)" \
		'the fence does not hold: the task can run on CPUs 0-7, and the step has 0,4'
	equal "$(node_state)" idle
}

# Starts slurmd as a container runtime would, with the cgroup /box mounted in place of the root.
slurmd_in_a_box() {
	local mount mounts=(/sys/fs/cgroup) own=slurmd-${TASK_PLUGIN#*/} # a used one takes no process again
	[ "$CGROUP" = v2 ] || mounts=(/sys/fs/cgroup/{cpuset,memory,devices,freezer})
	for mount in "${mounts[@]}"; do
		mkdir -p "$mount/box/$own"
		if [ "$CGROUP" = v2 ]; then
			echo '+cpuset +cpu +memory' | tee "$mount"/{,box/}cgroup.subtree_control >/dev/null
		elif [[ $mount == */cpuset ]]; then
			tee "$mount"/box/{,"$own"/}cpuset.cpus <"$mount/cpuset.cpus" >/dev/null
			tee "$mount"/box/{,"$own"/}cpuset.mems <"$mount/cpuset.mems" >/dev/null
		fi
	done
	unshare --mount sh -ec 'for mount; do echo $$ >"$mount/box/$0/cgroup.procs"
			mount --bind "$mount/box" /mnt; umount -l "$mount"; mount --move /mnt "$mount"; done
		ulimit -n 1024; exec slurmd' "$own" "${mounts[@]}"
	await listening 6818
}

stop_slurmd_in_a_box() {
	listening 6818 || return 0
	settle
	kill "$(</run/slurmd-n1.pid)"
	await eval '! listening 6818'
}

case_slurmd_in_a_container() {
	local output
	[ "$CGROUP" = v1 ] || since 24.11 || skip "this release's cgroup/v2 does not start there"
	[ "$CGROUP" = v1 ] || CGROUP_CONF+=$'\nIgnoreSystemd=yes'
	cluster_up
	systemctl stop slurmd
	trap stop_slurmd_in_a_box EXIT
	for TASK_PLUGIN in "$STOCK" "$PINFOLD"; do
		write_conf
		slurmd_in_a_box
		output=$(run -c2 --gres=gpu:1 sh -c 'probe; cat /proc/self/cgroup')
		expect "$output" ':/box/.*/step_0'
		equal "$TASK_PLUGIN $(field cpus "$output") $(field gpus "$output")" "$TASK_PLUGIN 0,4 0"
		stop_slurmd_in_a_box
	done
}

# Each launch tries to bring about one of the faults for which the plugin, or Slurm after a failed hook, drains.
case_no_user_can_drain_the_node() {
	local limit options
	NODE+=' CoreSpecCount=1' SLURM_EXTRA=$'PrologFlags=Contain\nAllowSpecResourcesUsage=yes' CGROUP_CONF+=$'\nMinRAMSpace=0'
	use_spank
	cluster_up
	# As where a site keeps its reserved core from Slurm's cgroups.
	trap '[ "$CGROUP" = v1 ] || systemctl set-property --runtime system.slice AllowedCPUs=0-7' EXIT
	[ "$CGROUP" = v1 ] || systemctl set-property --runtime system.slice AllowedCPUs=0-2,4-6
	run -n4 -c2 --core-spec=0 sh -c '[ $SLURM_PROCID != 0 ] || srun --overlap -n1 -c2 --cpu-bind=map_cpu:3 true' >/dev/null || true
	for options in --thread-spec=1 '--overcommit -n20 --cpu-bind=mask_cpu:0x100000000' \
		--export=ALL,SLURM_PINFOLD=bad,SLURM_PINFOLD_GRES_FLAG=:9,HWLOC_XMLFILE=/dev/zero,HWLOC_FSROOT=/tmp; do
		# shellcheck disable=SC2086 # several options
		run $options true >/dev/null || true
	done
	for limit in '-n 16' '-f 0 -u 40'; do
		as alice bash -c "ulimit $limit; exec sbatch -Q --propagate=ALL -o /dev/null --wrap true"
	done
	as alice salloc -Q --mem=1 true || true
	logged '\.extern\] error: pinfold: step refused: no task can start'
	settle
	equal "$(sinfo -ho '%t %E')" 'idle none'
	equal "$(field gpus "$(run --gres=gpu:1 probe)")" 0
}
