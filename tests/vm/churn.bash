# shellcheck shell=bash
# Many short jobs that overlap, while slurmd is restarted, switched and robbed of its spool. It needs cores.bash.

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

explain_leftovers() {
	local group
	for group in $(leftover_cgroups); do
		group=${group%/}
		find "$group" -type d
		grep -E "[[ =]${group##*_}\b" "$LOG" | cut -c 1-200 | tail -n 40
	done
	dmesg | tail -n 5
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
	succeeds_without fault judge_churn
	read -r ended beside < <(judge_churn)
	moved=$(grep -oE 'job [0-9]+: cores [0-9,-]+ in place of' "$LOG" | sort -u | wc -l)
	echo "# $RELEASE $CGROUP: $ended jobs, $beside beside another, $moved on other cores, through $turn upsets"
	equal "$ended" "$1"
	((beside * 2 > ended && moved * 5 > ended)) || fail 'too few jobs overlapped or were moved'
	no_refusal
	await node_is idle
	await no_steps
	echo "# Slurm's own race left the cgroups of $(grep -c 'extern. error: Unable to move pid' "$LOG" || true) job(s)"
	no_cgroups || explain_leftovers
	nothing_left
}
