# shellcheck shell=bash
# shellcheck disable=SC2034 # cluster.sh reads the settings
# Whichever call fails or lies, a task is fenced or does not start.

# shellcheck source=tests/vm/injection.bash
. /project/tests/vm/injection.bash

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
	local fault output
	SLURM_EXTRA=PrologFlags=Contain
	cluster_with_tracer
	device_fault error=EPERM error=EPERM
	output=$(traced "${fault[@]}" -- as alice salloc --gres=gpu:1 srun probe 2>&1 || true)
	refute "$output" '^task='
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

# Where 22.05 cannot bind the NICs, it takes their indexes for those of the next kind.
case_binding_cannot_widen_a_fence() {
	GRES_TYPES=nic,gpu NODE="$HARDWARE Gres=nic:2,gpu:2" GRES_CONF=$'Name=nic File=/dev/gpu[2-3]\nName=gpu File=/dev/gpu[0-1]'
	cluster_up
	succeeds_without 1 field gpus "$(run -n2 --gres=nic:2,gpu:1 --gpu-bind=closest probe)"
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
