#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# What the health check takes for a fault of the node, through the check for NHC. tests/vm/health.sh has the draining.
load helpers

# A node of one CPU on this machine, and the check as it is installed, with stand-ins for two of NHC's functions.
setup() {
	cd "$BATS_TEST_TMPDIR" || return
	site 'CPUs=1 TmpDisk=1'
	sed -i 's/RealMemory=600/RealMemory=60/; s/=n1/=made-up/; s/cgroup_pinfold/cgroup/' slurm.conf
	printf '%s\n' "SlurmdSpoolDir=$PWD/spool" "TmpFS=$PWD/scratch" >>slurm.conf
	: >cgroup.conf
	mkdir -p spool scratch prefix/{bin,share/pinfold} scripts
	[[ $(stat -fc %T .) != @(zfs|fuse*) ]] || skip 'TmpDisk does not drain on this file system'
	export SLURM_CONF=$PWD/slurm.conf SLURMD_NODENAME=made-up
	cp "$project/etc/pinfold.nhc" prefix/share/pinfold/
	ln -s "$PINFOLD" prefix/bin/pinfold
	ln -s "$PWD/prefix/share/pinfold/pinfold.nhc" scripts/
	# shellcheck source=/dev/null
	. scripts/pinfold.nhc
}

die() { echo "die $*"; }
log() { echo "log $*"; }

passes() {
	run -0 check_pinfold "$@"
	equal "$output" ''
}

fails_for() {
	run -1 check_pinfold
	[[ $output == "die 1 $1"* ]]
}

is_excused() {
	run -0 check_pinfold
	[[ $output == "log check_pinfold: not drained for $1: no earlier run passed this check"* ]]
}

# /proc is a file system without any room.
shrink_scratch() { rm -rf scratch && ln -s /proc scratch; }
restore_scratch() { rm -f scratch && mkdir scratch; }

@test "a fault of the node's own holds for as long as it lasts, whatever the config becomes" {
	passes
	shrink_scratch
	fails_for 'tmpdisk-too-high: the line has TmpDisk=1 and TmpFS has 0 MiB'
	sed -i s/RealMemory=60/RealMemory=61/ slurm.conf
	fails_for tmpdisk-too-high
	equal "$(pinfold check --node-faults --no-drain --json | jq -r '.node_fault[:17]')" tmpdisk-too-high:
	restore_scratch
	passes
}

@test "each of two faults holds" {
	ln -s /dev/null device
	echo "Name=nic File=$PWD/device" >gres.conf
	sed -i 's/CPUs=1/& Gres=nic:1/; s/GresTypes=gpu/&,nic/' slurm.conf
	passes
	shrink_scratch
	rm device
	fails_for tmpdisk-too-high
	sed -i s/RealMemory=60/RealMemory=61/ slurm.conf
	restore_scratch
	fails_for file-no-device
}

@test "a check that is skipped has not passed" {
	rmdir scratch
	passes
	shrink_scratch
	is_excused tmpdisk-too-high

	restore_scratch
	passes
	shrink_scratch
	fails_for tmpdisk-too-high
	rm scratch
	fails_for 'tmpdisk-too-high: this fault cannot be ruled out'
	passes --ignore tmpdisk-too-high
}

@test "a check that another fault hides has not passed" {
	echo "Name=gpu File=$PWD/device" >gres.conf
	sed -i 's/CPUs=1/& Gres=gpu:1/' slurm.conf
	is_excused file-no-device
	ln -s /dev/null device
	is_excused file-no-gpu
}

@test "an edit of a shared file is no fault of the node" {
	mkdir -p good tree
	touch tree/cgroup.controllers
	cp ./*.conf good
	while read -r code file edit; do
		cp good/* .
		passes
		sed -i "$edit" "$file"
		for _ in 1 2; do is_excused "$code"; done
	done <<EDITS
tmpdisk-too-high slurm.conf s|TmpFS=.*|TmpFS=/proc|
tmpdisk-too-high slurm.conf s/TmpDisk=1/TmpDisk=4000000000/
memory-too-high slurm.conf s/RealMemory=60/RealMemory=999999999/
wrong-geometry slurm.conf s/CPUs=1/CPUs=9999/
file-no-device gres.conf 1cName=gpu File=/dev/nothing
EDITS
	cp good/* .
	passes
	printf '%s\n' ConstrainCores=yes "CgroupMountpoint=$PWD/tree" >cgroup.conf
	is_excused controller-missing
}

@test "nor is a line that leaves the file of ignored codes" {
	passes
	echo tmpdisk-too-high >pinfold.ignore
	shrink_scratch
	passes
	rm pinfold.ignore
	is_excused tmpdisk-too-high
}

@test "where pinfold cannot run, NHC neither drains nor resumes" {
	ONLINE_NODE=node-mark-online
	check_pinfold
	equal "$ONLINE_NODE" node-mark-online
	echo 'what is this' >>slurm.conf
	check_pinfold >said
	grep '^log check_pinfold: not checked, as pinfold ended with status 2: .*expected Key=value' said
	equal "$ONLINE_NODE" true
}

@test "a reason cannot end the quotes that NHC puts around it" {
	rm prefix/bin/pinfold
	printf '%s\n' '#!/bin/sh' "echo \"it's '; touch bad; '\"; exit 1" >prefix/bin/pinfold
	chmod +x prefix/bin/pinfold
	run -1 check_pinfold
	equal "$output" 'die 1 its ; touch bad; '
}
