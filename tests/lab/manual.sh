# shellcheck shell=bash
# Lets the tests run the manual's commands as they are written.

# block PAGE NAME: the fenced block that follows "<!-- NAME -->" in a page of docs, or in README.md. Fails without one.
block() {
	local page=${project:-/project}/docs/$1
	[ "$1" != README.md ] || page=${project:-/project}/$1
	sed -n "/^<!-- $2 -->\$/,/^\`\`\`\$/p" "$page" | sed '1,2d;$d' | grep ''
}

# transcript PAGE NAME: runs the lines after "$ " in a block, and prints them with their output. Fails unless
# the block has the same.
transcript() {
	local line written seen
	written=$(block "$@") || return
	seen=$(grep '^\$ ' <<<"$written" | while read -r line; do
		echo "$line"
		bash -c "${line#$ }" 2>&1 </dev/null | sed '/queued and waiting\|has been allocated/d; s/.*\r//' || true
	done)
	echo "$seen"
	diff <(steady <<<"$written") <(steady <<<"$seen") >&2
}

# Process ids, releases and the order of tasks' lines change from run to run.
steady() { sed -E 's/pid [0-9]+ */pid /; s/Slurm [0-9]{2}\.[0-9.]+/Slurm X/; s/(pinfold:? +)[0-9]+\.[0-9]+\.[0-9]+/\1X/' | sort; }
