# shellcheck shell=bash
# shellcheck disable=SC2034 # the callers read $picked
# Seeded choices. The generator is our own, so a seed means the same in any bash.

# pick CHOICE...: leaves one of them in $picked.
pick() {
	state=$(((state * 1103515245 + 12345) % 2147483648))
	local choices=("$@")
	picked=${choices[(state >> 16) % $#]}
}

# seed_draw NUMBER: each kind of node has its own seeds.
seed_draw() {
	local node
	read -r node _ < <(cksum <<<"$RELEASE $CGROUP ${plain:-}")
	state=$(((node + $1 * 7919) % 2147483648))
	pick warm up
}
