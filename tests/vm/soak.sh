# shellcheck shell=bash
# Steps four at a time, while jobs are cancelled in mid-launch and slurmd is reconfigured and restarted.

# The probe's line for a job of one core and one GPU, from the controller's record and hwloc.
due_fence() {
	local details thread
	details=$(scontrol -d show job "$1") || return
	thread=$(grep -oE 'CPU_IDs=[0-9]+' <<<"$details") || return
	echo "task=0 cpus=$(hwloc-calc --po -I pu "pu:${thread#*=}-$((${thread#*=} + 1))") mems=0-1 mem=60 gpus=$(grep -oP 'IDX:\K[0-9]' <<<"$details")"
}

# worker STEPS NAME CANCEL_EVERY
worker() {
	local step job='' output
	for ((step = 1; step <= $1; step++)); do
		while [ -z "$job" ]; do
			job=$(allocate -n1 -c2 --gres=gpu:1 --mem=60) || job=''
			[ -z "$job" ] || await due_fence "$job" >"/tmp/due.$2"
		done
		run --jobid="$job" probe >"/tmp/step.$2" &
		if ((step % $3 == 0)); then
			sleep "$((RANDOM % 4)).$((RANDOM % 10))"
			scancel "$job" || true
			job=''
		fi
		wait $! || true
		output=$(grep '^task=' "/tmp/step.$2" || true)
		case $output in
		'') echo unstarted ;;
		"$(<"/tmp/due.$2")") echo fenced ;;
		*) echo "wrong: $output, not $(<"/tmp/due.$2")" ;;
		esac
	done
	[ -z "$job" ] || scancel "$job"
}

# soak STEPS SECONDS_BETWEEN_UPSETS CANCEL_EVERY
soak() {
	local workers=() seed turn=0
	cluster_up
	: >/tmp/outcomes
	for seed in 1 2 3 4; do
		(RANDOM=$seed && worker $(($1 / 4)) $seed "$3" >>/tmp/outcomes) &
		workers+=($!)
	done
	while [ -n "$(jobs -rp)" ]; do
		sleep "$2"
		if ((turn++ % 2)); then scontrol reconfigure || true; else restart_slurmd; fi
	done
	for seed in "${workers[@]}"; do wait "$seed"; done
	echo "# $RELEASE $CGROUP: $(sort /tmp/outcomes | uniq -c | xargs), through $turn restarts and reconfigures"
	succeeds_without wrong cat /tmp/outcomes
	(($(grep -c fenced /tmp/outcomes) * 2 >= $1)) || fail "fewer than half of the steps ran"
	not_logged 'the fence does not hold'
	await no_steps
	no_jobs || repeat_lost_requests
	nothing_left
}

case_short() { soak 12 10 3; }
slow_long() { soak 1000 45 10; }
