# shellcheck shell=bash
# Shared by the parts of tests/run that need no VM. Results are lines that start with ok, skip or FAIL.
set -euo pipefail
# shellcheck source=tests/lab/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lab/common.sh"
cd "$project"

# check NAME COMMAND...
check() {
	local output
	if output=$("${@:2}" 2>&1); then
		echo "ok    $1"
		grep '^# ' <<<"$output" || true
	else
		echo "FAIL  $1"
		tail -n 100 <<<"$output" | sed 's/^/      /'
	fi
}

# unless_sampling NAME COMMAND...
unless_sampling() {
	if sampling; then echo "skip  $1: not in the sample"; else "${@:2}"; fi
}

# run_gtest PROGRAM: a crash is a failure too, though it prints none.
run_gtest() {
	TMPDIR=/dev/shm "$1" 2>&1 | sed -n 's/^\[       OK \]/ok   /p; s/^\[  FAILED  \]/FAIL /p; s/^\[  SKIPPED \]\(.*ms)\)/skip \1/p; t; /^\[\|^$\|^Running main/!s/^/      /p' ||
		echo "FAIL  ${1##*/} ended with status $?"
}

# Each of these takes a build directory.
run_unit_tests() {
	run_gtest "$1/tests/unit_tests"
	run_gtest "$1/tests/step_tests"
}

run_command_tests() {
	PINFOLD=$(realpath "$1")/pinfold bats --tap tests/cli | sed -E '/^1\.\./d; s/^ok [0-9]+ (.*) # skip/skip  \1:/; s/^ok [0-9]+/ok   /; s/^not ok [0-9]+/FAIL /'
}
