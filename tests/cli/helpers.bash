# shellcheck shell=bash
# PINFOLD names the command under test.

bats_require_minimum_version 1.5.0
project=$BATS_TEST_DIRNAME/../..
machines=${PINFOLD_MACHINES:-$project/../shared/machines}
interleaved='package:2 [numa] core:2 pu:2(indexes=0,4,2,6,1,5,3,7)'
full='Sockets=2 CoresPerSocket=2 ThreadsPerCore=2'
# shellcheck source=tests/cli/edits.bash
. "$BATS_TEST_DIRNAME/edits.bash"

# A crash fails the test, even inside a pipe or a $(...).
pinfold() {
	local status=0
	"${PINFOLD:?}" "$@" || status=$?
	((status <= 2 || status == 141)) || echo "pinfold $* ended with status $status" >>"$BATS_TEST_TMPDIR.crashes"
	return $status
}

teardown() { [ ! -e "$BATS_TEST_TMPDIR.crashes" ] || { cat "$BATS_TEST_TMPDIR.crashes" && false; }; }

# codes_of COMMAND...: the codes of its findings, if its exit status agrees with them.
codes_of() {
	local status=0 codes
	"$@" --json >result || status=$?
	codes=$(jq -r '[.findings[].code] | join(" ")' result) || status=unreadable
	case $status:$codes in
	0: | 1:?*) echo "$codes" ;;
	*) echo "status $status with $(<result)" ;;
	esac
}

needs_machines() { [ -d "$machines" ] || skip "no real topologies in ../shared/machines"; }

# skip_in_emulator REASON
skip_in_emulator() { [ -z "${PINFOLD_EMULATED:-}" ] || skip "qemu-user $1"; }

# site NODE_KEYS [GRES_CONF]: writes a config with every fence on, into the current directory.
# The node's line is slurm.conf:8.
site() {
	{
		sed '1c NodeName=DEFAULT RealMemory=600' "$project/etc/slurm.conf"
		echo "NodeName=n1 $1"
	} >slurm.conf
	cp "$project/etc/cgroup.conf" .
	echo "${2:-}" >gres.conf
}

# set_key FILE KEY=VALUE: in place of the key's line, or else at the end.
set_key() {
	if grep -q "^${2%%=*}=" "$1"; then sed -i "s|^${2%%=*}=.*|$2|" "$1"; else echo "$2" >>"$1"; fi
}

# machine DESCRIPTION TYPE INDEX...: makes the topology that machine, with a GPU below each of those objects,
# in the order of the PCI bus.
machine() {
	topology=machine.xml
	lstopo-no-graphics -i "$1" --of xml - | awk -v type="$2" -v wanted="${*:3}" '
		{ print }
		$0 ~ "<object type=\"" type "\"" {
			for (gpu = 1; gpu <= split(wanted, objects, " "); gpu++) {
				if (objects[gpu] != seen + 0) continue
				printf "<object type=\"PCIDev\" pci_busid=\"0000:%02x:00.0\"", gpu
				print " pci_type=\"0302 [10de:20b0] [10de:134f] a1\"/>"
			}
			seen++
		}' >$topology
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	topology=$interleaved release=22.05
	site "$full"
}

on_node() {
	local source=--topology
	[ ! -d "$topology" ] || source=--from
	pinfold "$1" --conf slurm.conf --node "${node:-n1}" $source "$topology" --release "$release" "${@:2}"
}

all_nodes() { pinfold check --all --conf slurm.conf --release "$release" "$@"; }

# Makes the topology a capture, as if of a node whose driver numbers the GPUs in the order of the bus.
# Nothing is then a guess.
as_captured() {
	local made=${1:-captured}
	rm -rf "$made"
	on_node capture "$made" >/dev/null
	jq '.facts |= (.topology_only = false | .device_files = (.gpus | to_entries | map({key: .value.file,
		value: {id: {block: false, major: 195, minor: .key}, place: .value.place, remade: false}}) | from_entries))' \
		"$made/capture.json" >edited
	mv edited "$made/capture.json"
	topology=$made
}

equal() { [ "$1" = "$2" ] || { echo "expected '$2', got '$1'" && return 1; }; }

clean() { on_node check; }

# fixes_to [CORRECTED]: the edits of the first finding write those lines, and leave no finding.
fixes_to() {
	equal "$(jq -r '.findings[0].edits[].corrected_lines[]' result)" "${1:-}"
	[ -n "${1:-}" ] || return 0
	apply_edits result
	clean
}

# finds CODE FILE:LINE [CORRECTED]: there is that one finding, with those corrected lines.
# CODE may have its severity in front, as in error:gres-count.
finds() {
	local status=0 shown='\(.code)'
	[[ $1 != *:* ]] || shown='\(.severity):\(.code)'
	on_node check --json >result || status=$?
	equal "$status $(jq -r "[.findings[] | \"$shown \\(.file):\\(.line)\"] | join(\", \")" result)" "1 $1 $2"
	fixes_to "${3:-}"
}

# finds_first CODE FILE:LINE CORRECTED: the same, where other findings follow from that one.
finds_first() {
	on_node check --json >result || true
	equal "$(jq -r '.findings[0] | "\(.severity):\(.code) \(.file):\(.line)"' result)" "$1 $2"
	fixes_to "$3"
}

# follow_fix FILE: writes the setting that the first remedy of the last result names, which must leave no finding.
follow_fix() {
	set_key "$1" "$(jq -r '.findings[0].remedy' result | grep -oP 'write \K\w+=\S*\w')"
	clean
}

# says PATTERN: the last result has it in a text or a remedy.
says() { jq -r '(.findings + .advice)[] | .text, .remedy' result | grep -E -- "$1" || { cat result && return 1; }; }

# advises CODES: there is no finding, and just that advice besides the one on swap. No advice has an edit.
advises() {
	on_node check --json --ignore swap-unfenced >result
	equal "$(jq -r '[.advice[] | .code, .edits[].corrected_lines[]] | unique | join(" ")' result)" "$1"
}

# rejects PATTERN COMMAND...: exit status 2, with that message.
rejects() {
	local status=0
	"${@:2}" 2>error || status=$?
	if [ $status != 2 ] || ! grep -qE -- "$1" error; then echo "status $status: $(cat error)" && return 1; fi
}
