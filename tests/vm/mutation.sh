# shellcheck shell=bash
# shellcheck disable=SC2154,SC2016 # mutants.sh sets `mutation`; the job's script is in single quotes
# `pinfold check` against slurmd and slurmctld, on good configs with one thing changed.
#   A miss: check has no error, and yet a daemon stops, the node is invalid, a job fails or a fence does not hold.
#   A false alarm: check has an error, and Slurm shows none of those.
#   A bad remedy: after the edits of the findings, check is not clean or Slurm shows one of those.

# shellcheck source=tests/lab/guest/mutants.sh
. /lab/guest/mutants.sh
# shellcheck source=tests/cli/edits.bash
. /project/tests/cli/edits.bash

declare -A trouble_of # by config, since most remedies lead back to a good one
slurmctld_pid='' slurmd_pid=''

# Not $(<FILE), which ends the shell if the process has just gone.
lives() {
	local status
	read -r status 2>/dev/null <"/proc/${1:-none}/stat" && [[ $status != *') Z '* ]]
}

slurmctld_is_decided() { listening 6817 || ! lives "$slurmctld_pid"; }

# slurmd gives up on a missing file after twenty seconds, which need not be waited for.
slurmd_is_decided() {
	lives "$slurmd_pid" && lives "$slurmctld_pid" || return 0
	local said='slurmctld sent back|_slurm_rpc_node_registration node=|Waiting for gres.conf'
	[[ $(</tmp/daemons.out) =~ $said ]]
}

stop_daemons() {
	local pid
	await no_steps
	for pid in $slurmd_pid $slurmctld_pid; do
		kill -KILL "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
	slurmctld_pid='' slurmd_pid=''
}

# The last word of cgroup.conf on a key.
asks_for() {
	local line answer=1
	while read -r line; do
		[[ ${line,,} != "${1,,}="* ]] || { [[ ${line,,} =~ =(yes|true|1|up)$ ]] && answer=0 || answer=1; }
	done <cgroup.conf
	return $answer
}

# Sets `trouble` to what a job with one GPU shows to be wrong, if anything.
try_a_job() {
	local output cpus gpus memory granted
	local script='probe; echo "granted=$SLURM_CPUS_ON_NODE/$SLURM_STEP_GPUS/ seen=$(nproc)"'
	if ! output=$(as alice srun -I30 -w n1 -n1 -c1 --mem=100 --gres=gpu:1 --cpu-bind=none sh -c "$script" 2>&1); then
		trouble="the job fails: ${output%%$'\n'*}"
		return
	fi
	[[ $output =~ mem=([0-9]+)\ gpus=([0-9,]*) ]] && memory=${BASH_REMATCH[1]} gpus=${BASH_REMATCH[2]}
	[[ $output =~ granted=([0-9]+)/([0-9,]*)/\ seen=([0-9]+) ]] || { trouble="the job does not run: $output" && return; }
	granted=("${BASH_REMATCH[@]:1:2}") cpus=${BASH_REMATCH[3]}
	granted[1]=${granted[1]:-0} # under Flags=CountOnly, Slurm does not say which one
	# A core that Slurm counts as one CPU has two threads.
	if asks_for ConstrainCores && ((cpus > 2 * granted[0])); then trouble="the job has $cpus CPUs"; fi
	if { asks_for ConstrainRAMSpace || asks_for ConstrainSwapSpace; } && ((memory == 0)); then trouble='the job has no memory limit'; fi
	if asks_for ConstrainDevices && ((${#gpus} != ${#granted[1]})); then trouble="the job can open GPUs '$gpus'"; fi
}

# A job with one GPU does not show that Slurm can never hand out some other.
try_other_gpus() {
	local count=0 type='' rest=$1 wanted output
	while [[ $rest =~ (^|[ ,])gpu(:[a-zA-Z]+)?(:no_consume)?:([0-9]+)(.*) ]]; do
		type=${BASH_REMATCH[2]} count=$((count + BASH_REMATCH[4])) rest=${BASH_REMATCH[5]}
	done
	((count > 1)) || return 0
	for wanted in "gpu:$count" ${type:+"gpu$type:1"}; do
		output=$(as alice srun -I30 -w n1 -n1 --mem=100 --gres="$wanted" true 2>&1) ||
			trouble="a job with $wanted fails: ${output%%$'\n'*}"
	done
}

job_states_are() { [ "$(squeue -ho %t | xargs)" = "$1" ]; }

# Slurm picks GPUs from the job's socket on. Two jobs fill the node, and one of them makes way.
try_each_socket() {
	local leaving holders output
	for leaving in 0 1; do
		holders=()
		for _ in 0 1; do
			holders+=("$(as alice sbatch --parsable -o /dev/null -D /tmp -w n1 -n1 -c4 --mem=10 --wrap 'sleep 600')")
		done
		await job_states_are 'R R'
		scancel "${holders[leaving]}"
		await job_states_are R
		output=$(as alice srun -I30 -w n1 -n1 --mem=100 --gres=gpu:4 true 2>&1) ||
			trouble="a job with gpu:4 fails beside another: ${output##*$'\n'}"
		scancel "${holders[1 - leaving]}"
		await no_jobs
	done
}

try_slurm() {
	local state name threads
	rm -rf /var/lib/slurm/slurmctld/* /var/lib/slurm/slurmd/n1/* /var/log/slurm/* /tmp/daemons.out
	cp gres.conf cgroup.conf /etc/slurm/
	printf '%s\n' SlurmctldHost=n1 "$(<slurm.conf)" >/etc/slurm/slurm.conf
	slurmctld -D >>/tmp/daemons.out 2>&1 &
	slurmctld_pid=$!
	await slurmctld_is_decided
	if lives $slurmctld_pid; then
		systemd-run -q --scope --collect -p Delegate=yes slurmd -D >>/tmp/daemons.out 2>&1 &
		slurmd_pid=$!
		await slurmd_is_decided
	fi
	if ! lives $slurmctld_pid || ! lives "$slurmd_pid" || [[ $(</tmp/daemons.out) == *'Waiting for gres.conf'* ]]; then
		trouble="a daemon stops: $(grep -E 'fatal|error' /tmp/daemons.out | tail -n 1)"
		return
	fi
	state=$(sinfo -hn n1 -o '%t %G %X*%Y*%Z %200E')
	[[ $state == idle* ]] || { trouble="the node is ${state%%  *}" && return; }
	for name in shard nic; do
		if grep -q "^NodeName=n.* Gres=[^ ]*$name" slurm.conf && [[ $state != *$name* ]]; then trouble="no job can have $name"; fi
	done
	# Slurm wraps the cores that it has too many around, so that jobs share the real ones.
	read -r _ _ threads _ <<<"$state"
	((threads <= $(nproc --all))) || trouble="the node is valid with $threads threads"
	[ -n "$trouble" ] || try_a_job
	[ -n "$trouble" ] || try_other_gpus "$state"
	[[ -n $trouble || -z ${ON_EACH_SOCKET:-} ]] || try_each_socket
}

# Sets `trouble` to what Slurm shows to be wrong with the config in the current directory, if anything.
ask_slurm() {
	local key
	# Stable, since the last of a key's lines wins.
	key=$(grep -Hv '^#' slurm.conf gres.conf cgroup.conf | sort -s -t= -k1,1 | md5sum)
	if [ -z "${trouble_of[$key]+known}" ]; then
		trouble=''
		try_slurm
		stop_daemons
		trouble_of[$key]=$trouble
	fi
	trouble=${trouble_of[$key]}
}

# Sets `verdict` to clean, warning or error, with the first code. A config that cannot be read is an error.
ask_check() {
	pinfold check --conf slurm.conf --node n1 --json >result 2>/dev/null || true
	[ -s result ] || fail 'check printed nothing'
	verdict=$(jq -r 'if .error then "error unreadable" else (.findings | sort_by(.severity)[0] | if . then "\(.severity) \(.code)" else "clean" end) end' result)
}

# Follows the edits. Sets `outcome` to fixed, to action where a fix is in words, or to what is still wrong.
follow_remedies() {
	for _ in 1 2 3 4 5; do
		if [ "$verdict" = 'error unreadable' ] || ! apply_edits result; then outcome=action && return; fi
		ask_check
		[ "$verdict" = clean ] || continue
		ask_slurm
		outcome=${trouble:-fixed}
		return
	done
	outcome="check still says $verdict"
}

begin_mutations() {
	local base
	tried=0 broken=0 misses=0 alarms=0 fixed=0 actions=0 bad=0
	trap 'stop_daemons; plain_gpus' EXIT
	cluster_down
	disguise_gpus
	ulimit -n 1024
	mkdir -p /tmp/mutant /var/lib/slurm/slurmd/n1 /tmp/good/{0,1,2}
	for base in 0 1 2; do (cd /tmp/good/$base && good_config $base); done
	cd /tmp/mutant || return
}

# Counts what becomes of the config in the current directory, and prints a line.
judge_mutation() {
	local label=ok outcome=- first first_trouble
	tried=$((tried + 1))
	ask_check
	ask_slurm
	first=$verdict first_trouble=${trouble:-works}
	[ -z "$trouble" ] || broken=$((broken + 1))
	if [[ -n $trouble && $verdict != error* ]]; then label=MISS misses=$((misses + 1)); fi
	if [[ -z $trouble && $verdict == error* ]]; then label='FALSE ALARM' alarms=$((alarms + 1)); fi
	[ "$verdict" = clean ] || follow_remedies
	case $outcome in
	-) ;;
	fixed) fixed=$((fixed + 1)) ;;
	action) actions=$((actions + 1)) ;;
	*) label='BAD REMEDY' bad=$((bad + 1)) ;;
	esac
	echo "$label $tried: $mutation; check: $first; Slurm: $first_trouble; remedy: $outcome" | tee -a "${MUTATION_LOG:-/dev/null}"
}

end_mutations() {
	echo "# $tried mutations, $broken of them bad: $misses misses, $alarms false alarms;" \
		"$fixed fixed by their edits, $actions left to the admin, $bad bad remedies"
	((misses + alarms + bad == 0)) || fail "check and Slurm disagree"
	((broken > 0 && broken < tried)) || fail "Slurm gave every config the same verdict"
}

# try_mutations SEED COUNT
try_mutations() {
	local -A seen=()
	begin_mutations
	RANDOM=$1
	while ((tried < $2)); do
		cp /tmp/good/$((RANDOM % 3))/* .
		until mutate; do :; done
		[ -z "${seen[$mutation]:-}" ] || continue
		seen[$mutation]=yes
		judge_mutation
	done
	end_mutations
}

# try_change BASE SED_SCRIPT
try_change() {
	mutation="config $1: $2"
	cp "/tmp/good/$1"/* .
	sed -i -E "$2" slurm.conf gres.conf cgroup.conf
	judge_mutation
}

case_a_few() { try_mutations 1 8; }

slow_hundred() { MUTATION_LOG=/dev/ttyS1 try_mutations $((10#${RELEASE/./})) 100; }

# Changes that draws seldom make, or that take more than one.
slow_chosen() {
	local without_cores='s/ Cores=[0-9-]+//' linear=s,select/cons_tres,select/linear,
	local MUTATION_LOG=/dev/ttyS1
	begin_mutations
	try_change 0 's/gpu:4/gpu:no_consume:4/'
	try_change 1 's/gpu:big:2/gpu:big:no_consume:2/'
	try_change 0 's/gpu:4/gpu:no_consume:4/; s/ConstrainDevices=yes//'
	try_change 0 "$linear"
	try_change 0 "$linear; s/CR_Core_Memory/CR_Memory/; $without_cores"
	try_change 0 's/Cores=2-3/Cores=2-1/'
	try_change 0 's/Sockets=2/CPUs=6 &/'
	try_change 0 's/gpu:4/gpu:3/'
	try_change 0 's/gpu:4/gpu:5/'
	try_change 1 's/Sockets=2/Sockets=4/'
	try_change 1 's/Type=big/Type=BIG/'
	try_change 0 's/gpu:4/gpu:big:4/; /gpu.2-3/d; s,Name=gpu.*,Name=gpu Type=BIG File=/dev/gpu[0-3],'
	try_change 1 "s/Type=big/& Links=-1,0,0,0,0/; $without_cores"
	try_change 0 "s/gpu.0-1./& Links=-1,0,0,0,0/; s/Name=gpu/& Type=big/; $without_cores"
	local shards='s/GresTypes=gpu/&,shard/; /Type=small/a NodeName=n[1-2] Name=shard Type=small Count=4 File=/dev/gpu[2-3]'
	try_change 1 "s/small:2/&,shard:small:4/; $shards"
	try_change 1 "s/small:2/&,shard:4/; $shards"
	try_change 1 's/small:2/&,shard:small:4/; s/GresTypes=gpu/&,shard/'
	try_change 1 's/small:2/&,shard:big:2,shard:small:2/; s/GresTypes=gpu/&,shard/'
	try_change 2 's/Name=shard/Name=sard/'
	try_change 2 's,Name=shard.*,Name=sard File=/dev/gpu0,'
	try_change 2 's/Name=shard/Name=GPU/'
	try_change 2 's/Name=shard/Name=SHARD/'
	try_change 2 's/^TaskPluginParam=.*/TaskPluginParam=Nonsense\n&/'
	try_change 2 's/^TaskPluginParam=.*/&\nTaskPluginParam=Nonsense/'
	try_change 1 's/CR_Core_Memory/CR_Socket_Memory/'
	try_change 1 "s/CR_Core_Memory/CR_Socket_Memory/; $without_cores"
	try_change 0 's/gpu:4/& CpuSpecList=4-7/'
	try_change 0 's/gpu:4/& CpuSpecList=4-7/; s/CR_Core_Memory/CR_Socket_Memory/'
	# On 24.11 jobs fail too, and check only warns: docs/check.md says why.
	[ "$RELEASE" != 22.05 ] || try_change 0 's/gpu:4/& CpuSpecList=0-1/; s/CR_Core_Memory/CR_Socket_Memory/'
	try_change 1 's/Cores=2-3/& Links=-1,0,0,0/'
	try_change 0 's/Cores=2-3/& Links=-1,0,0,0/; s/cons_tres/cons_res/'
	try_change 0 's,proctrack/cgroup,proctrack/cray_aries,'
	try_change 0 "s/gpu:4/& RestrictedCoresPerGPU=1/; $without_cores"
	try_change 1 "s/small:2/& RestrictedCoresPerGPU=1/; $without_cores"
	try_change 2 's/shard:8/& RestrictedCoresPerGPU=1/'

	cp -rs "$(dirname "$(find /usr/lib /opt -name task_cgroup.so -print -quit)")" /tmp/fewer-plugins
	rm "/tmp/fewer-plugins/cgroup_$CGROUP.so"
	try_change 0 '/^TaskPlugin=/a PluginDir=/tmp/fewer-plugins'
	end_mutations
}

# a_line_for_each_gpu LINKS...: a sed script for good config 0.
a_line_for_each_gpu() {
	local gpu links=("$@") cores=(0-1 0-1 2-3 2-3) gres_conf=''
	for gpu in 0 1 2 3; do gres_conf+="Name=gpu File=/dev/gpu$gpu Cores=${cores[gpu]} Links=${links[gpu]}\n"; done
	echo "/Cores=0-1/d; s|^Name=gpu.*|$gres_conf|"
}

# Whether a misplaced -1 in Links= does harm depends on the socket that a job gets.
slow_links() {
	local MUTATION_LOG=/dev/ttyS1 ON_EACH_SOCKET=yes
	local marks=('-1,0,0,0' '0,-1,0,0' '0,0,-1,0' '0,0,0,-1')
	local typed_without_cores='s/ Cores=[0-9-]+//; s/Name=gpu/& Type=big/; s/gpu:4/gpu:big:4/'
	begin_mutations
	try_change 0 "s/Cores=0-1/& Links=${marks[0]}/; s/Cores=2-3/& Links=${marks[2]}/"
	try_change 0 "s/Cores=2-3/& Links=${marks[0]}/"
	try_change 0 "s/^Name=.*Cores=0-1/NodeName=n1 & Links=${marks[0]}/"
	try_change 0 "s/^Name=.*Cores=0-1/NodeName=n1 & Links=${marks[2]}/"
	try_change 0 "s/Cores=0-1/& Links=${marks[2]}/"
	try_change 0 "s/Cores=0-1/& Links=${marks[1]}/"
	try_change 0 "s/Cores=2-3/& Links=${marks[0]}/; $typed_without_cores"
	try_change 0 "s/Cores=0-1/& Links=${marks[1]}/; $typed_without_cores"
	try_change 0 "$(a_line_for_each_gpu "${marks[@]}")"
	try_change 0 "$(a_line_for_each_gpu "${marks[0]}" "${marks[0]}" "${marks[2]}" "${marks[2]}")"
	try_change 0 "$(a_line_for_each_gpu "${marks[0]}" "${marks[0]}" "${marks[0]}" "${marks[0]}")"
	try_change 0 "$(a_line_for_each_gpu "${marks[1]}" "${marks[0]}" "${marks[2]}" "${marks[3]}")"
	try_change 0 "s/Cores=0-1/& Links=${marks[3]}/"
	try_change 0 "s/Cores=0-1/& Links=${marks[2]}/; $typed_without_cores"
	try_change 0 "s/Cores=0-1/& Links=${marks[1]}/; s/Cores=2-3/Cores=0-1/"
	try_change 0 "s/Cores=0-1/& Links=${marks[1]}/; s/Cores=[0-9-]+/Cores=0-3/"
	try_change 0 "s/Cores=2-3/Cores=0-1 Links=${marks[0]}/"
	end_mutations
}
