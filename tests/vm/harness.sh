# shellcheck shell=bash
# Runs on the node. Each argument is SUITE or SUITE:CASE. A suite is a file here whose cases are its
# functions named case_*; those named slow_* run only when asked for by name.

# Inside $(...), exit ends only that subshell, so a file carries the failure to the case.
fail() {
	echo "FAILED at lines ${BASH_LINENO[*]:0:3}: $*" >&2
	: >"$case_folder/failed"
	exit 1
}

skip() {
	echo "$*"
	exit 77
}

since() { [[ ! $RELEASE < $1 ]]; }

# Each takes the text first. Patterns are extended regular expressions.
expect() { grep -qE -- "$2" <<<"$1" || fail "expected '$2' in:"$'\n'"$1"; }
refute() { ! grep -qE -- "$2" <<<"$1" || fail "did not expect '$2' in:"$'\n'"$1"; }

equal() {
	[ -n "$2" ] || fail "nothing is expected, which a failed command gives too: use is_silent"
	[ "$1" = "$2" ] || fail "expected '$2', got '$1'"
}

# A command that fails may print nothing, which must not pass for "not there". So these two run it themselves.
# succeeds_without PATTERN COMMAND...
succeeds_without() {
	local printed
	printed=$("${@:2}" 2>&1) || fail "'${*:2}' ended with status $?:"$'\n'"$printed"
	refute "$printed" "$1"
}

is_silent() {
	local printed
	printed=$("$@") || fail "'$*' ended with status $?:"$'\n'"$printed"
	[ -z "$printed" ] || fail "expected nothing from '$*', got '$printed'"
}

logged() { expect "$(<"$LOG")" "$1"; }
not_logged() { succeeds_without "$1" cat "$LOG"; }

# field NAME TEXT: that field of each line from probe, by rank, separated by spaces. Fails without one.
field() {
	local line values=() sorted=()
	while read -r line; do
		[[ $line == task=* && " $line" =~ \ $1=([^ ]*) ]] || continue
		line=${line%% *}
		values[10#0${line#task=}]+=" ${BASH_REMATCH[1]}"
	done <<<"$2"
	read -ra sorted <<<"${values[*]}"
	echo "${sorted[*]}"
	((${#values[@]} > 0))
}

# The hexadecimal mask of CPUs that are separated by commas.
mask_of() { xargs hwloc-calc --pi --taskset <<<"pu:${1//,/ pu:}"; }

# Runs srun, which must fail before any task runs, and prints its output.
refused() {
	local output
	if output=$(run "$@" probe); then fail "srun $* succeeded: $output"; fi
	refute "$output" '^task='
	echo "$output"
}

# On v1, Slurm's own proctrack/cgroup now and then leaves a job's empty freezer group, whatever the task plugin.
is_empty_freezer_group() {
	[[ $1 == /sys/fs/cgroup/freezer/* && -z $(<"$1/cgroup.procs") ]] && ! compgen -G "$1/*/" >/dev/null
}

# Before 25.05 an extern step's slurmstepd becomes the user for a moment at its end, to shut X11 forwarding down. Its
# other thread may be removing the cgroups just then, whatever the task plugin.
lost_to_x11_shutdown() {
	local job=${1%/}
	! since 25.05 && grep -qE "\[${job##*_}\.extern\] error: .*/sys/fs/cgroup.*Permission denied" "$LOG"
}

leftover_cgroups() {
	local group
	for group in $(job_cgroups); do is_empty_freezer_group "$group" || lost_to_x11_shutdown "$group" || echo "$group"; done
}

no_cgroups() { [ -z "$(leftover_cgroups)" ]; }
nothing_left() { settle && { await no_cgroups || fail "cgroups left: $(leftover_cgroups)"; }; }

run_case() {
	local status started=$SECONDS case_folder
	case_folder=$(mktemp -d)
	# shellcheck source=/dev/null
	(
		set -eE
		shopt -s inherit_errexit
		trap 'echo "FAILED: line $LINENO: $BASH_COMMAND" >&2' ERR
		. "$suite_folder/$1.sh"
		"$2"
	) >"$case_folder/out" 2>&1 </dev/null
	status=$?
	[ ! -e "$case_folder/failed" ] || status=1
	case $status in
	0) echo "ok    $1:${2#*_} ($((SECONDS - started)) s)" && grep '^# ' "$case_folder/out" ;;
	77) echo "skip  $1:${2#*_}: $(tail -n 1 "$case_folder/out")" ;;
	*)
		echo "FAIL  $1:${2#*_}"
		{ tail -n 60 "$case_folder/out" && grep -v 'task/affinity\|[Pp][Mm][Ii]' "$LOG" | tail -n 15; } | sed 's/^/      /'
		failures=$((failures + 1))
		;;
	esac
}

suite_folder=${project:-/project}/tests/vm
failures=0
for wanted; do
	suite=${wanted%%:*} pattern='case_[a-z0-9_]*'
	[ "$suite" = "$wanted" ] || pattern="(case|slow)_${wanted#*:}"
	cases=$(grep -oE "^$pattern\(\)" "$suite_folder/$suite.sh" | tr -d '()')
	[ -n "$cases" ] || { echo "FAIL  $wanted: no such case" && failures=$((failures + 1)); }
	for name in $cases; do run_case "$suite" "$name"; done
done
((failures == 0))
