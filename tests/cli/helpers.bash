# shellcheck shell=bash
# PINFOLD names the command under test.

project=$BATS_TEST_DIRNAME/../..
machines=${PINFOLD_MACHINES:-$project/../shared/machines}
interleaved='package:2 [numa] core:2 pu:2(indexes=0,4,2,6,1,5,3,7)'

pinfold() { "${PINFOLD:?}" "$@"; }

needs_machines() { [ -d "$machines" ] || skip "no real topologies in ../shared/machines"; }

# site NODE_KEYS [GRES_CONF]: writes a config with every fence on, into the current directory.
site() {
	{ cat "$project/etc/slurm.conf" && echo "NodeName=n1 $1"; } >slurm.conf
	cp "$project/etc/cgroup.conf" .
	echo "${2:-}" >gres.conf
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	topology=$interleaved release=22.05
	site 'Sockets=2 CoresPerSocket=2 ThreadsPerCore=2'
}

on_node() { pinfold "$1" --conf slurm.conf --node n1 --topology "$topology" --release "$release" "${@:2}"; }

equal() { [ "$1" = "$2" ] || { echo "expected '$2', got '$1'" && return 1; }; }

clean() { on_node check; }

# finds CODE FILE:LINE [CORRECTED]: there is that one finding, and its corrected line leaves none.
finds() {
	local status=0 file=${2%:*} line=${2#*:}
	on_node check --json >result || status=$?
	equal "$status $(jq -r '[.findings[] | "\(.code) \(.file):\(.line)"] | join(", ")' result)" "1 $1 $2"
	equal "$(jq -r '.findings[0].corrected_lines[]' result)" "${3:-}"
	[ -n "${3:-}" ] || return 0
	{ head -n $((line - 1)) "$file" && echo "$3" && tail -n +$((line + 1)) "$file"; } >mended
	mv mended "$file"
	clean
}

# rejects PATTERN COMMAND...: exit status 2, with that message.
rejects() {
	local status=0
	"${@:2}" 2>error || status=$?
	if [ $status != 2 ] || ! grep -qE -- "$1" error; then echo "status $status: $(cat error)" && return 1; fi
}
