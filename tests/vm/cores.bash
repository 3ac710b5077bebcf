# shellcheck shell=bash
# shellcheck disable=SC2034 # cluster.sh reads the settings
# Shared by the suites of choose-cores. GPUs of the type `left` are on the first socket, and those of the type `right`
# on the second. Without Cores=, slurmctld gives the lowest free cores.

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
sorted_cpus_of() { cpus_of "$@" | tr ' ' '\n' | sort | xargs; }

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
