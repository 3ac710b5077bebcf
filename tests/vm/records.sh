# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# Step records, --show-usage and `pinfold report`.

# shellcheck source=tests/vm/cores.bash
. /project/tests/vm/cores.bash

# records_up TASK_PLUGIN SETTING...: job ids start at 1 again, so the journal does too.
records_up() {
	TASK_PLUGIN=$1,task/affinity
	use_spank "${@:2}"
	cluster_up
	journalctl -q --rotate --vacuum-time=1us
}

records() { journalctl --sync && journalctl -qo cat -t pinfold _UID=0; }
# record_of JOB STEP FILTER
record_of() { records | jq -c "select(.job == $1 and .step == \"$2\") | $3"; }
has_record() { [ -n "$(record_of "$1" "$2" .job)" ]; }

# For the end of a job's script: prints what the kernel has counted for the job, under the record's names.
install_counter() {
	install /dev/stdin /tmp/count <<'SCRIPT'
#!/bin/bash
number() { awk -v key="${2:-}" -v unit="${3:-1}" '
	{ gsub("=", " "); for (at = 1; at <= NF; at++) if (key == "" || $(at - 1) == key) { printf "%.3f", $at / unit; exit } }' "$1" 2>/dev/null || printf null; }
if [ -d /sys/fs/cgroup/memory ]; then
	job=$(grep :memory: /proc/self/cgroup | cut -d : -f 3)
	memory=/sys/fs/cgroup/memory${job%/step_*}/memory
	figures=("$(number "/sys/fs/cgroup/cpuacct${job%/step_*}/cpuacct.usage" '' 1e9)" null "$(number $memory.limit_in_bytes)"
		"$(number $memory.max_usage_in_bytes)" "$(number $memory.stat total_shmem)"
		"$(number "/sys/fs/cgroup/memory$job/memory.oom_control" oom_kill)")
else
	job=$(cut -d : -f 3 /proc/self/cgroup)
	cd "/sys/fs/cgroup${job%/step_*}"
	figures=("$(number cpu.stat usage_usec 1e6)" "$(number cpu.pressure total 1e6)" "$(number memory.max)" "$(number memory.peak)"
		"$(number memory.stat shmem)" "$(number memory.events oom_kill)")
fi
printf '{"cpu_seconds":%s,"waiting_seconds":%s,"memory_limit":%s,"memory_peak":%s,"shared_memory":%s,"oom_kills":%s}\n' "${figures[@]}"
SCRIPT
}

# agrees JOB SCRIPT: the record comes a moment after the script's own look, so counters may be a little ahead.
agrees() {
	local kernel
	output=$(batch -c2 --mem=60 --show-usage "$2; /tmp/count")
	kernel=$(grep '^{' <<<"$output")
	await has_record "$1" batch
	equal "$(record_of "$1" batch "$kernel as \$kernel | . as \$record
		| {cpu_seconds: 3, waiting_seconds: 3, memory_limit: 0, memory_peak: 4e6, shared_memory: 3e5, oom_kills: 0} | to_entries
		| map(select(\$record[.key] != \$kernel[.key])
			| select(\$record[.key] == null or \$kernel[.key] == null or (\$record[.key] - \$kernel[.key] | fabs) > .value)
			| [.key, \$record[.key], \$kernel[.key]])")" '[]'
	echo "# $CGROUP $TASK_PLUGIN, job $1: $(record_of "$1" batch '[.end - .start, .cpu_seconds, .waiting_seconds, .memory_peak, .shared_memory, .oom_kills]')"
}

figures_agree() {
	local output spin='timeout 11 sh -c "while :; do :; done"'
	install_counter
	records_up "$1"
	agrees 1 "srun -c2 $spin"
	refute "$output" 'ask for more'
	agrees 2 "for _ in 1 2 3 4 5 6; do $spin & done; wait"
	if [ "$CGROUP" = v2 ]; then
		expect "$output" 'CPUs: used [12]\.[0-9] of 2 on average, and threads waited for one [0-9]+% of the time; ask for more'
		equal "$(pinfold report --json | jq -c '[.short_of_cpus[].job]')" '[2]'
	else
		expect "$output" 'waiting time unknown'
	fi
	agrees 3 'sleep 3'
	agrees 4 'head -c 20M /dev/zero >/dev/shm/held; tail /dev/zero'
	rm /dev/shm/held
	expect "$output" 'killed 1 process\(es\) of job 4, as the job reached its limit of 60 MiB on this node. The job still holds 20 MiB of shared memory.* Raise it with --mem, .* when'
	equal "$(pinfold report --json | jq -c '[.killed[].job]')" '[4]'
	equal "$(pinfold report --job 4 | grep -o 'out of memory.*')" "$(grep -o 'out of memory: .*' <<<"$output")"
}

# On v1 only jobacct_gather/cgroup counts CPU time.
case_figures_under_task_cgroup() { SLURM_EXTRA=JobAcctGatherType=jobacct_gather/cgroup && figures_agree "$STOCK"; }
case_figures_under_the_task_plugin() { figures_agree "$PINFOLD"; }

case_each_kind_of_oom_kill() {
	local plugin output
	for plugin in "$STOCK" "$PINFOLD"; do
		records_up "$plugin" record=off
		output=$(batch -c2 --mem=200 'srun --mem=40 tail /dev/zero')
		equal "$(grep -o 'pinfold: n1: out of memory.*' <<<"$output")" "pinfold: n1: out of memory: the kernel killed 1 process(es) of job 1 step 0, as the step reached its own limit of 40 MiB. The job still holds 0 MiB of shared memory, such as files in /dev/shm. Raise it with srun's --mem, --mem-per-cpu or --mem-per-gpu."
		expect "$(run -n2 --mem-per-cpu=20 sh -c '[ $SLURM_PROCID = 0 ] || { sleep 1; tail /dev/zero; }; true' || true)" \
			'of job 2 step 0, as the job reached its limit of 40 MiB .* Raise it with --mem, .* when you submit'
		is_silent records
	done

	# The node's own OOM killer, without the minutes of thrashing that lead up to it.
	run --mem=100 sh -c "echo 1000 >/proc/self/oom_score_adj; $STAY" >/tmp/victim &
	job=3
	await_script
	echo f >/proc/sysrq-trigger
	wait $! || true
	expect "$(</tmp/victim)" "as the node itself ran out, below the job's limit of 100 MiB"
}

case_users_are_told() {
	local output
	records_up "$STOCK"
	succeeds_without pinfold run true
	output=$(batch -c2 $RIGHT --show-usage 'srun true; srun true')
	equal "$(cut -d ' ' -f 3 <<<"$output" | xargs)" 'job GPU CPUs: memory:'
	expect "$output" '^pinfold: n1: GPU 2: remote'
	expect "$output" '^pinfold: n1: memory: peak [0-9]+ MiB, limit 40 MiB$'
	expect "$(run -c2 $LEFT --show-usage true)" 'GPU 0: all of the cores were on the same NUMA node'
	expect "$(refused --show-usage=much)" 'takes on, off or no value'
	expect "$(pinfold audit 2 2>&1 || true)" "try 'pinfold report --job 2'"
	expect "$(pinfold report --job 2)" 'estimate: core 0 under choose-cores=socket, and 2 under node'

	NODES='n[1-2]'
	records_up "$PINFOLD" show-usage=on
	equal "$(batch -N2 'srun true' | grep -c ' ran for ')" 1
	equal "$(run -N2 true | grep -o '^.* ran for')" 'pinfold: n1: job 2 step 0 ran for'
	succeeds_without pinfold run --show-usage=off true
	equal "$(record_of 2 0 .node | sort | xargs)" 'n1 n2'
}

case_what_a_record_has() {
	SLURM_EXTRA=PrologFlags=Contain
	records_up "$PINFOLD" choose-cores=node default=cpu
	start_job -c2 $RIGHT --array=7 -J $'"; {\e[2J\xff'
	scontrol requeuehold "$job"
	await no_steps
	await scontrol update JobId="$job" StartTime=now
	scontrol release "$job"
	await_script
	end_job "$job"
	equal "$(record_of 1 batch '[.array_job, .array_task, .restarts, .user, .node, .cores, .real_cores, .cpus, .gpus, .nearness, .task_plugin]' | xargs)" \
		'[1,7,0,1000,n1,0,2,2,2,cache,pinfold] [1,7,1,1000,n1,0,2,2,2,cache,pinfold]'
	expect "$(record_of 1 extern .settings)" 'default=cpu pairing=on choose-cores=node '
	expect "$(pinfold report --job 1_7)" "^job 1 \(1_7\) '\"; \{\\\\x1b\[2J.*' of alice on n1, .* after 1 restart"

	# The extern step has the job's span, and no user can claim a GPU or another's record.
	job=$(allocate -c2 $LEFT)
	run --jobid="$job" true
	SLURM_STEP_GPUS=0,1,2,3 SLURM_JOB_GPUS=0,1,2,3 run --jobid="$job" --gres=none true
	sleep 3
	end_job "$job"
	equal "$(record_of 2 1 .gpus)" '""'
	SLURM_JOB_GPUS=0,1,2,3 batch true
	equal "$(record_of 3 batch .gpus)" '""'
	record_of 2 0 '.job = 99' | as alice logger -t pinfold
	equal "$(pinfold report --json --job 2 | jq -c '.runs | map([.end - .records[-1].end > 3, [.records[].step]])')" '[[true,["extern","0","1"]]]'
	equal "$(pinfold report --json | jq -c '[.jobs, .damaged_lines]')" '[3,0]'
	expect "$(as alice pinfold report 2>&1 || true)" "cannot read the system's journal"
}

case_a_full_or_absent_syslog_holds_nothing_up() {
	local journald
	records_up "$STOCK"
	expect "$(pinfold report 2>&1 || true)" 'no step records in the journal'
	journald=$(systemctl show -P MainPID systemd-journald)
	trap 'kill -CONT $journald; [ -e /dev/log ] || mv /dev/log.away /dev/log' EXIT
	kill -STOP "$journald"
	perl -MSocket -e 'for (1 .. 20) { socket my $log, AF_UNIX, SOCK_DGRAM, 0; 1 while send $log, "x", MSG_DONTWAIT, pack_sockaddr_un "/dev/log" }'
	expect "$(run probe)" ^task=0
	await no_steps
	logged 'this step has no record: cannot write /dev/log: Resource temporarily unavailable'
	kill -CONT "$journald"
	mv /dev/log /dev/log.away
	expect "$(run probe)" ^task=0
	await no_steps
	logged 'this step has no record: cannot write /dev/log: No such file'
	trap - EXIT
	mv /dev/log.away /dev/log
}

# Batch jobs in a fixed order. Prints nothing, and leaves all of them ended.
run_fixed_jobs() {
	local shape
	for shape in "-c2 $RIGHT" "-c2 $LEFT" -c2 1 "-c2 $LEFT" 3 2 '-c4 --gres=gpu:2'; do
		if [[ $shape = [0-9] ]]; then
			end_job "$shape"
		else
			# shellcheck disable=SC2086 # several options
			start_job $shape
		fi
	done
	scancel --partition=p
	settle
}

case_forecast() {
	local choice job forecasts
	records_up "$STOCK"
	run_fixed_jobs
	forecasts=$(for job in 1 2 3 4 5; do pinfold report --json --job $job | jq -c '.runs[0].forecast'; done)
	expect "$(jq '.node != .off' <<<"$forecasts")" true
	for choice in socket node; do
		records_up "$PINFOLD" choose-cores=$choice
		run_fixed_jobs
		equal "$(sed -n 's/.*pinfold: job [0-9]*: cores \([0-9,-]*[0-9]\)[, ].*/\1/p' "$LOG" | xargs)" "$(jq -r ".$choice" <<<"$forecasts" | xargs)"
	done
	echo "# forecast and outcome: $(jq -r '"\(.off)/\(.socket)/\(.node)"' <<<"$forecasts" | xargs)"
}
