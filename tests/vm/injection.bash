# shellcheck shell=bash
# Traces a launch with strace, and makes single calls of it fail.

# Has slurmd start each slurmstepd through strace while /tmp/strace-options is there. Attaching to
# slurmd would stop at every call, which is several times slower.
cluster_with_tracer() {
	trap 'rm -f /etc/default/slurmd /tmp/strace-options' EXIT
	cat >/usr/local/sbin/slurmstepd <<'WRAPPER'
#!/bin/bash
[ -f /tmp/strace-options ] || exec /usr/sbin/slurmstepd "$@"
mapfile -t options </tmp/strace-options
exec strace -D -f --seccomp-bpf -qq -y -s 0 -A -o /tmp/trace "${options[@]}" /usr/sbin/slurmstepd "$@"
WRAPPER
	chmod 755 /usr/local/sbin/slurmstepd
	echo 'SLURMD_OPTIONS="-d /usr/local/sbin/slurmstepd"' >/etc/default/slurmd
	! since 26.05 || CGROUP_CONF+=$'\nCgroupJobIdPaths=yes' # so that the next job's path is known
	cluster_up
}

# traced STRACE_OPTION... -- COMMAND...: runs the command with its steps traced into /tmp/trace.
traced() {
	local status=0
	: >/tmp/trace
	while [ "$1" != -- ]; do printf '%s\n' "$1" && shift; done >/tmp/strace-options
	"${@:2}" || status=$?
	settle
	rm /tmp/strace-options
	return $status
}

next_job() { echo $(($(squeue -h -t all -S i -o %A | tail -n 1) + 1)); }
by_srun() { run -n2 --gpus-per-task=1 probe; }
by_sbatch() { batch --gres=gpu:1 probe; }

# Prints "CALL FILE N" for each call on a fence in a traced launch, with JOB and PID for those numbers.
calls_of_launch() {
	awk '/execve\(.*(probe|slurm_script)/ { exit }
		/\.survey>/ { ours = 1 } # earlier calls are those of slurmstepd itself
		match($0, /(read|write|bpf)\(/) {
			call = substr($0, RSTART, RLENGTH - 1); file = "-"
			if (call != "bpf") {
				file = $0; sub(/^[^<]*</, "", file); sub(/>.*/, "", file)
				if (file !~ /\/(cpuset\.[a-z._]*|devices\.(allow|deny)|memory\.(max|high|swap.max|[a-z_.]*limit_in_bytes)|task_[0-9]\/cgroup.procs|(cpuset|memory|devices)\/.*step_[^\/]*\/cgroup.procs)$|^\/proc\/[0-9]+\/cgroup$/) next
				sub(/job_[0-9]+/, "job_JOB", file); sub(/^\/proc\/[0-9]+/, "/proc/PID", file)
			}
			nth = ++seen[call file]
			# Slurm frees a stray pointer when its own short reads of this file fail (docs/faults.md).
			if (call == "read" && file ~ /slurm_n1\/cpuset.cpus$/ && /, [0-9][0-9]?\) /) next
			if (ours) print call, file, nth
		}' /tmp/trace
}

# inject LAUNCH FENCED CALL FILE N: fails that one call. The tasks print FENCED, or the user is told why not.
inject() {
	local files=() output pid status=0
	case $4 in
	-) ;;
	/proc/*)
		read -r pid </proc/sys/kernel/ns_last_pid
		for ((last = pid + 150; pid < last; pid++)); do files+=(-P "/proc/$pid/cgroup"); done
		;;
	*) files=(-P "${4/JOB/$(next_job)}") ;;
	esac
	output=$(traced -e "trace=$3" -e "inject=$3:error=EIO:when=$5" "${files[@]}" -- "$1") || status=$?
	grep -q INJECTED /tmp/trace || fail "$1 never made the call $3 $4 $5"
	if grep -q '^task=' <<<"$output"; then
		equal "$(grep '^task=' <<<"$output")" "$2"
		echo "# $1, $3 $4 $5: fenced"
	else
		expect "$output" '^pinfold: n1: step refused: .'
		[ "$1" = by_sbatch ] || [ $status != 0 ] || fail "srun exited 0"
		equal "$(last_job_state)" FAILED
		echo "# $1, $3 $4 $5: refused"
	fi
	equal "$(node_state)" idle
}

# sweep LAUNCH FILTER...: injects into each call that the filter lets through.
sweep() {
	local fenced call file nth
	"$1" >/dev/null && settle # on v1, a node's first launch makes calls that no later one does
	fenced=$(traced -e trace=read,write,bpf,execve -- "$1" | grep '^task=')
	calls_of_launch | "${@:2}" >/tmp/calls
	[ -s /tmp/calls ] || fail "no calls to inject into"
	while read -r call file nth; do inject "$1" "$fenced" "$call" "$file" "$nth"; done </tmp/calls
	equal "$("$1" | grep '^task=')" "$fenced"
	nothing_left
}

# The last call of each kind, among those that match.
sample() { tac | awk -v wanted="$1" '{ kind = $2; sub(/.*\//, "", kind); sub(/\..*/, "", kind) } $0 ~ wanted && !seen[$1 kind]++'; }
