#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# status, metrics and the check for NHC, on this machine, which has no slurmd for the node. tests/vm has the rest.
load helpers

# A node of one CPU, with a spool directory of its own.
this_machine() {
	site CPUs=1
	sed -i 's/RealMemory=600/RealMemory=60/; s/=n1/=made-up/; s/cgroup_pinfold/cgroup/' slurm.conf
	printf '%s\n' "SlurmdSpoolDir=$PWD/spool" "TmpFS=$PWD/scratch" >>slurm.conf
	: >cgroup.conf
	mkdir spool scratch
	export SLURM_CONF=$PWD/slurm.conf SLURMD_NODENAME=made-up
}

@test "status without slurmd" {
	this_machine
	run -1 pinfold status
	equal "${lines[1]}" 'slurmd:       not running'
	equal "$(pinfold status --json | jq -c '[.slurmd_runs, .enforced, .config_error]')" '[false,null,null]'
}

@test "metrics replace a file that node_exporter can read, and nothing else" {
	this_machine
	perl -e 'print pack "Q9", 12, 0, 0, 0, 0, 0, 0, 3, 0' >spool/pinfold-made-up.steps
	echo cores-unfenced >pinfold.ignore
	mkdir out
	echo old >out/pinfold.prom
	ln out/pinfold.prom opened
	(umask 077 && pinfold metrics out/pinfold.prom)
	equal "$(ls out) $(stat -c %a out/pinfold.prom) $(<opened)" 'pinfold.prom 644 old'
	grep -x 'pinfold_slurmd_up 0' out/pinfold.prom
	grep -x 'pinfold_steps_total{result="placed"} 12' out/pinfold.prom
	grep -x 'pinfold_findings{source="check",code="memory-unfenced",severity="warning"} 1' out/pinfold.prom
	run -1 grep cores-unfenced out/pinfold.prom

	ln -s opened link
	rejects 'cannot write link: it is no plain file' pinfold metrics link
	rejects 'cannot open none/pinfold.prom' pinfold metrics none/pinfold.prom
	echo 'what is this' >>slurm.conf
	rejects 'slurm.conf:11: expected Key=value' pinfold metrics out/pinfold.prom
	grep -x 'pinfold_collector_success{part="check"} 0' out/pinfold.prom
}

# The check as it is installed, with stand-ins for two of NHC's functions.
load_nhc_check() {
	mkdir -p prefix/{bin,share/pinfold} scripts
	cp "$project/etc/pinfold.nhc" prefix/share/pinfold/
	ln -s "$PINFOLD" prefix/bin/pinfold
	ln -s "$PWD/prefix/share/pinfold/pinfold.nhc" scripts/
	# shellcheck source=/dev/null
	. scripts/pinfold.nhc
	# shellcheck disable=SC2317 # the check calls them
	{
		die() { echo "die $*"; }
		log() { echo "log $*"; }
	}
}

@test "the check for NHC fails only for a fault of the node's own, for as long as it lasts" {
	this_machine
	load_nhc_check
	sed -i 's/CPUs=1/& TmpDisk=100/' slurm.conf
	run -0 check_pinfold
	equal "$output" ''

	# TmpFS is now a file system without any room.
	rmdir scratch
	ln -s /proc scratch
	run -1 check_pinfold
	[[ $output == 'die 1 tmpdisk-too-high: the line has TmpDisk=100 and TmpFS has 0 MiB'* ]]
	sed -i s/RealMemory=60/RealMemory=61/ slurm.conf
	run -1 check_pinfold
	equal "$(pinfold check --node-faults --no-drain --json | jq -r '.node_fault[:17]')" tmpdisk-too-high:
	run -0 check_pinfold --ignore tmpdisk-too-high
	rm scratch
	mkdir scratch
	run -0 check_pinfold

	sed -i s/RealMemory=61/RealMemory=999999999/ slurm.conf
	run -0 check_pinfold
	echo 'what is this' >>slurm.conf
	run -0 check_pinfold
	[[ $output == 'log check_pinfold: not checked, as pinfold ended with status 2: '*'expected Key=value'* ]]
}

@test "a reason cannot end the quotes that NHC puts around it" {
	load_nhc_check
	rm prefix/bin/pinfold
	printf '%s\n' '#!/bin/sh' "echo \"it's '; touch bad; '\"; exit 1" >prefix/bin/pinfold
	chmod +x prefix/bin/pinfold
	run -1 check_pinfold
	equal "$output" 'die 1 its ; touch bad; '
}
