# shellcheck shell=bash
# shellcheck disable=SC2034 # cluster.sh reads the settings
# CPUs and device files that are not what slurmd found when it started.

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
	succeeds_without '[04]' field cpus "$output"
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
