# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# Jobs that have too little memory.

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
