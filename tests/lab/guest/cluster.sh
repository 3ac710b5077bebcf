# shellcheck shell=bash
# shellcheck disable=SC2034 # the settings are for the scripts that source this
# A one-node Slurm cluster. Change the settings below, then call cluster_up.

STOCK=task/cgroup
PINFOLD=task/cgroup_pinfold
LOG=/var/log/slurm/slurmd-n1.log
RELEASE=$(slurmd -V | grep -oE '[0-9]+\.[0-9]+' | head -n 1)
HARDWARE=$(slurmd -C | sed -n '1{s/^NodeName=[^ ]* //;s/ RealMemory=.*//;p}')
first_pid=$$
CGROUP=v2
[ ! -d /sys/fs/cgroup/cpuset ] || CGROUP=v1

TASK_PLUGIN=$PINFOLD,task/affinity
NODE="$HARDWARE Gres=gpu:4"
MEMORY=800
GRES_CONF='Name=gpu File=/dev/gpu[0-3]'
CGROUP_CONF=$(grep -v '^#' /project/etc/cgroup.conf)
PLUGSTACK=''   # plugstack.conf
SLURM_EXTRA='' # more lines for slurm.conf
DEBUG_FLAGS='' # with a leading comma
SELECT=CR_Core_Memory
PROCTRACK=cgroup
GRES_TYPES=gpu
NODES=n1 # n[1-2] starts a second slurmd; with up to n[1-6], the caller starts the rest

# Each file is replaced by a rename, since a slurmstepd that starts meanwhile dies on half a slurm.conf.
write_conf() {
	local ports=6818 backfill='' drafts=/etc/slurm.new
	[ -d $drafts ] || mkdir $drafts
	[[ $RELEASE != @(23.11|24.05) ]] || backfill=,bf_interval=2 # they leave some jobs for the next backfill pass
	[ "$NODES" = n1 ] || ports="[6818-$((6817 + ${NODES:4:1}))]"
	cat >$drafts/slurm.conf <<CONF
ClusterName=lab
SlurmctldHost=n1
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd/%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd-%n.pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd-%n.log
ProctrackType=proctrack/$PROCTRACK
TaskPlugin=$TASK_PLUGIN
SelectType=select/cons_tres
SelectTypeParameters=$SELECT
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0$backfill
DefMemPerCPU=20
MessageTimeout=100
BatchStartTimeout=300
UnkillableStepTimeout=600
MinJobAge=3600
DebugFlags=NO_CONF_HASH$DEBUG_FLAGS
MpiDefault=none
ReturnToService=2
GresTypes=$GRES_TYPES
$SLURM_EXTRA
NodeName=$NODES Port=$ports RealMemory=$MEMORY $NODE
PartitionName=p Nodes=ALL Default=YES State=UP
CONF
	echo "$CGROUP_CONF" >$drafts/cgroup.conf
	[ $CGROUP = v2 ] || echo CgroupAutomount=yes >>$drafts/cgroup.conf
	echo "$GRES_CONF" >$drafts/gres.conf
	echo "$PLUGSTACK" >$drafts/plugstack.conf
	mv $drafts/* /etc/slurm/
}

# Turns on the SPANK plugin as a site does, from the installed fragment, with these arguments.
use_spank() { PLUGSTACK="$(grep -v '^#' /usr/share/pinfold/pinfold.conf) $*"; }

# Polls until a command succeeds. The guest's clock is the host's, so the limit allows for a host
# that gives the node a fifth of a core.
await() {
	local deadline=$((SECONDS + 240))
	until "$@"; do
		((SECONDS < deadline)) || { echo "gave up waiting for: $*" && return 1; }
		read -rt 0.2 <>/run/never || true # as sleep, but the emulated node starts no process
	done
}

node_state() { sinfo -ho %t; }
node_is() { [ "$(node_state 2>/dev/null)" = "$1" ]; }
no_jobs() { [ -z "$(squeue -h)" ]; }
# no_step_named PATTERN: no slurmstepd's JOB.STEP matches that glob.
no_step_named() {
	local process name
	for process in /proc/[0-9]*; do
		((${process#/proc/} > first_pid)) || continue
		name=''
		read -rd '' name 2>/dev/null <"$process/cmdline" || true
		[[ $name != 'slurmstepd: ['$1']'* ]] || return 1
	done
}
no_steps() { no_step_named '*'; }
no_srun_steps() { no_step_named '*.[0-9]*'; }
# Slurm's commands are slow to start, so the cheap question comes first.
settle() { await no_steps && await no_jobs && await no_steps; }

cluster_down() {
	if listening 6817 && ! no_jobs; then
		scancel --partition=p
		settle
	fi
	# An srun whose slurmstepd was killed lingers, and would later end the job of that id in the next cluster.
	pkill -KILL -x srun || true
	if listening 6819; then systemctl stop slurmd-n2; fi
	systemctl stop slurmd slurmctld
}

# slurmctld sends the request to end a job once. If that falls into a restart of slurmd, the job stays COMPLETING
# for KillWait and twice MessageTimeout, which is minutes here. A new slurmctld asks again at once.
repeat_lost_requests() {
	systemctl restart slurmctld
	await listening 6817
}

start_second_slurmd() {
	systemd-run -q --collect --unit=slurmd-n2 -p Delegate=yes -p KillMode=process -p LimitNOFILE=1024 slurmd -D -N n2
}

cluster_up() {
	cluster_down
	rm -rf /var/lib/slurm/slurmctld/* /var/lib/slurm/slurmd/* /var/log/slurm/*
	job_cgroups | xargs -r -I{} find {} -depth -type d -delete
	[ ! -d /sys/fs/cgroup/cpuset/slurm_n1 ] || find /sys/fs/cgroup/cpuset/slurm_n1 -depth -type d -delete
	mkdir -p /var/lib/slurm/slurmd/n{1,2}
	write_conf
	systemctl start slurmctld
	await listening 6817
	systemctl start slurmd
	[ "$NODES" = n1 ] || start_second_slurmd
	await listening 6818
	await node_is idle || { sinfo -ho '%t %E' && tail "$LOG" && return 1; }
}

listening() {
	local port sockets
	printf -v port %04X "$1"
	read -rd '' sockets </proc/net/tcp || true
	[[ $sockets == *":$port 00000000:0000 0A"* ]]
}

# How many requests of this type slurmctld has had.
request_count() { sdiag | awk -v type="$1" '$1 == type { sub(".*count:", ""); count = $1 } END { print count + 0 }'; }

restart_slurmd() {
	systemctl restart slurmd
	await listening 6818
}

# Changes TaskPlugin on the node and leaves the controller and its jobs running.
switch_to() {
	TASK_PLUGIN=$1
	write_conf
	restart_slurmd
	[ "$NODES" = n1 ] || { systemctl restart slurmd-n2 && await listening 6819; }
}

as() { setpriv --reuid="$1" --regid="$1" --init-groups timeout -k 5 480 "${@:2}"; }

# Runs srun as a user and prints its sorted output, less what depends on timing.
run() {
	local output status=0
	output=$(as alice srun "$@" 2>&1 </dev/null) || status=$?
	grep -v 'queued and waiting\|has been allocated\|^$' <<<"$output" | sort || true
	return $status
}

# batch [SBATCH OPTION...] SCRIPT: runs a batch job to its end and prints its output.
batch() {
	local job
	job=$(as alice sbatch --parsable -o /tmp/batch-%j.out "${@:1:$#-1}" --wrap "${!#}") || return
	await test -e "/tmp/batch-$job.out"
	await batch_ended "$job"
	await job_ended "$job"
	cat "/tmp/batch-$job.out"
	rm "/tmp/batch-$job.out"
}

# Makes an allocation that stays, and prints its job id.
allocate() { as alice salloc --no-shell "$@" 2>&1 | awk '/Granted/ { print $NF }'; }

batch_ended() { ! compgen -G "/var/lib/slurm/slurmd/n1/job*$1" >/dev/null; }
job_ended() { [ -z "$(squeue -hj "$1")" ]; }
last_job_state() { settle && squeue -h -t all -S i -o %T | tail -n 1; }
job_cgroups() {
	local group
	for group in /sys/fs/cgroup/*/slurm_n?/uid_*/job_* /sys/fs/cgroup/system.slice/*slurmstepd.scope/*/; do
		[[ ! -d $group || $group == */system/ ]] || echo "$group"
	done
}
