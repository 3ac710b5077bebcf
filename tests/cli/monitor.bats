#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# status and metrics, on this machine, which has no slurmd for the node. tests/vm has the rest.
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
	rejects 'cannot write link: it is not a regular file' pinfold metrics link
	rejects 'cannot open none/pinfold.prom' pinfold metrics none/pinfold.prom
	echo 'what is this' >>slurm.conf
	rejects 'slurm.conf:11: expected Key=value' pinfold metrics out/pinfold.prom
	grep -x 'pinfold_collector_success{part="check"} 0' out/pinfold.prom
}
