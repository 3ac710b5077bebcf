# shellcheck shell=bash
# shellcheck disable=SC2034 # cluster.sh reads the settings
# choose-cores. Cores 0 to 3 have CPUs 0,4 / 2,6 / 1,5 / 3,7. GPUs of the type `left` are on the first socket,
# and those of the type `right` on the second. Without Cores=, slurmctld gives the lowest free cores.

# shellcheck source=tests/lab/manual.sh
. /project/tests/lab/manual.sh

NODE="$HARDWARE Gres=gpu:left:2,gpu:right:2"
GRES_CONF=$'Name=gpu Type=left File=/dev/gpu[0-1]\nName=gpu Type=right File=/dev/gpu[2-3]'
SPOOL=/var/lib/slurm/slurmd/n1
LEFT=--gres=gpu:left:1 RIGHT=--gres=gpu:right:1

cores_up() {
	use_spank "choose-cores=$1"
	cluster_up
}

set_choice() {
	use_spank "choose-cores=$1"
	write_conf
	restart_slurmd
}

cpus_of() { field cpus "$(run "$@" probe)"; }

# shellcheck disable=SC2016 # for the job's shell
STAY='echo $$ >/tmp/pid-$SLURM_JOB_ID; exec sleep 3000'

# start_job SBATCH_OPTION...: starts a batch job that stays, and sets `job` and its script's `pid`.
start_job() {
	job=$(as alice sbatch --parsable -o /dev/null "$@" --wrap "$STAY")
	await_script
}

await_script() {
	await test -s "/tmp/pid-$job"
	pid=$(<"/tmp/pid-$job")
	rm "/tmp/pid-$job"
}

cpus_of_pid() { awk '/^Cpus_allowed_list/ { print $2 }' "/proc/$1/status"; }
end_job() { scancel "$1" && await job_ended "$1" && await no_step_named "$1.*"; }
no_refusal() { not_logged 'step refused|does not hold|not placed'; }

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
	equal "$(cpus_of -n3 -c2 -m block:block | tr ' ' '\n' | sort | xargs)" '0,4 2,6 3,7'
	equal "$(cpus_of_pid "$script_pid")" 1,5
	test ! -e $SPOOL/pinfold-n1.identity
	end_job "$first"
	start_job -c2 $RIGHT
	equal "$(cpus_of_pid "$pid")" 0,4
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
	expect "$(pinfold status)" 'roll-back: +not safe until'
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

# slurmd claims the first job's cores before its prolog, and the claim is lost in the meantime.
case_long_prolog_and_a_stopped_holder() {
	local held holder
	# shellcheck disable=SC2016 # for the prolog's shell
	printf '#!/bin/sh\n[ "$SLURM_JOB_ID" != 1 ] || { touch /tmp/in-prolog; read -r _ </tmp/gate; }\nexit 0\n' >/tmp/prolog
	chmod +x /tmp/prolog
	rm -f /tmp/gate /tmp/in-prolog && mkfifo /tmp/gate
	SLURM_EXTRA=Prolog=/tmp/prolog
	cores_up node
	held=$(as alice sbatch --parsable -o /dev/null -c2 $RIGHT --wrap "$STAY")
	await test -e /tmp/in-prolog
	rm $SPOOL/pinfold-n1.cores
	start_job -c2 $RIGHT
	equal "$(cpus_of_pid "$pid")" 1,5
	echo >/tmp/gate
	job=$held
	await_script
	equal "$(cpus_of_pid "$pid")" 3,7

	perl -e 'open F, "+<", shift or die; fcntl F, 7, $lock = pack "s s x4 q q q", 1, 0, 0, 0, 0 or die; kill STOP => $$' $SPOOL/pinfold-n1.cores-lock &
	holder=$!
	await grep -q stopped "/proc/$holder/status"
	equal "$(cpus_of -n2 -c2 -m block:block)" '0,4 2,6'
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
	refute "$(</var/log/slurm/slurmd-n2.log)" 'tasks moved'

	start_job -w n2 -c2 $RIGHT
	equal "$(field cpus "$(srun --no-allocate -w n2 probe 2>&1)")" 0,4
}

# Each job notes its cpuset and its mask, from the kernel, after its start and again before its end.
churn_script() {
	cat <<'SCRIPT'
#!/bin/bash
note() {
	local key value mask group=''
	while read -r key value; do [ "$key" != Cpus_allowed_list: ] || mask=$value; done </proc/self/status
	while IFS=: read -r _ key value; do [[ $key != cpuset && $key$group ]] || group=$value; done </proc/self/cgroup
	if [ -d /sys/fs/cgroup/cpuset ]; then group=/cpuset${group%/step_*}/cpuset.effective_cpus; else group=${group%/step_*}/cpuset.cpus.effective; fi
	read -r value <"/sys/fs/cgroup$group"
	echo "$1 $SLURM_JOB_ID $value $mask" >>/tmp/churn
}
if [ "${1:-}" = step ]; then note step; exit; fi
note start
((SLURM_JOB_ID % 8)) || srun --cpu-bind=none /tmp/churn-job step
read -rt $((1 + SLURM_JOB_ID * 7 % 4)) <>/tmp/churn-never
note end
SCRIPT
}

# Prints each fault, and then how many jobs ended and how many of those started beside another.
judge_churn() {
	awk 'function expand(list, cpus,   ranges, at, ends, cpu) {
			for (at = split(list, ranges, ","); at > 0; at--) {
				if (split(ranges[at], ends, "-") == 1) ends[2] = ends[1]
				for (cpu = ends[1] + 0; cpu <= ends[2] + 0; cpu++) cpus[cpu]
			}
		}
		{ delete cpus; expand($3, cpus) }
		$3 != $4 { print "fault: mask and cpuset differ:", $0 }
		$1 == "start" {
			beside += (running++ > 0)
			first[$2] = $3
			for (cpu in cpus) { if (owner[cpu]) print "fault: jobs", owner[cpu], $2, "share CPU", cpu; owner[cpu] = $2 }
		}
		$1 != "start" && first[$2] != $3 { print "fault: moved from", first[$2] ":", $0 }
		$1 == "end" { ended++; running--; for (cpu in cpus) owner[cpu] = "" }
		END { print ended + 0, beside + 0 }' /tmp/churn
}

churn_reached() {
	local lines
	mapfile -t lines </tmp/churn
	((${#lines[@]} >= 2 * $1)) || { end_stall && false; }
}

end_stall() {
	local size
	size=$(wc -c </tmp/churn)
	[ "$size" = "${churn_size:-}" ] || churn_size=$size churn_grew=$SECONDS
	((SECONDS - churn_grew > 40)) || return 0
	echo "# stalled with the node $(node_state): $(squeue -ho '%i %T %r' | xargs)"
	repeat_lost_requests
	churn_grew=$SECONDS
}

release_requeued() {
	local job
	for job in $(squeue -hrO jobid,reason | awk '$2 == "BeginTime" { print $1 }'); do scontrol update JobId="$job" StartTime=now || true; done
	no_jobs || { end_stall && sleep 2 && false; }
}

# churn JOBS JOBS_BETWEEN_UPSETS
churn() {
	local fifth=$(($1 / 5)) shape jobs turn=0 ended beside moved
	local upsets=('set_choice off' 'set_choice node' "rm -f $SPOOL/pinfold-*" 'set_choice socket' 'set_choice node'
		'scontrol reconfigure' "truncate -s 60 $SPOOL/pinfold-n1.cores" restart_slurmd)
	churn_script >/tmp/churn-job
	rm -f /tmp/churn /tmp/churn-never
	mkfifo -m 666 /tmp/churn-never
	install -m 666 /dev/null /tmp/churn
	chmod 755 /tmp/churn-job
	cores_up node
	for shape in "$((2 * fifth))%2 -c2 $RIGHT" "$fifth%1 -c2 $LEFT" "$fifth%1 -c4 --gres=gpu:1" "$fifth%1 -c2"; do
		# shellcheck disable=SC2086 # several options
		as alice sbatch -Q -o /dev/null --array=1-$shape /tmp/churn-job
	done
	for ((jobs = $2; jobs < $1 - 2; jobs += $2)); do
		await churn_reached $jobs
		${upsets[turn++ % ${#upsets[@]}]}
	done
	# Slurm requeues a job whose launch fell into a restart, and would hold it back for two minutes.
	await release_requeued || fail "jobs are left: $(squeue -ho "%i %T %r"; judge_churn)"
	settle
	refute "$(judge_churn)" fault
	read -r ended beside < <(judge_churn)
	moved=$(grep -oE 'job [0-9]+: cores [0-9,-]+ in place of' "$LOG" | sort -u | wc -l)
	echo "# $RELEASE $CGROUP: $ended jobs, $beside beside another, $moved on other cores, through $turn upsets"
	equal "$ended" "$1"
	((beside * 2 > ended && moved * 5 > ended)) || fail 'too few jobs overlapped or were moved'
	no_refusal
	await node_is idle
	nothing_left
}

case_churn() { churn 20 3; }
slow_long_churn() { churn 200 12; }
slow_long_churn_with_extern_steps() { SLURM_EXTRA=PrologFlags=Contain && churn 100 10; }
