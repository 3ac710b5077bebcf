#!/usr/bin/env bats
# pinfold report, on files. tests/vm/records.sh has the journal and real jobs.

load helpers
load topologies
load ../lab/manual.sh

# 2026-12-24, at midnight.
christmas=1798070400
export TZ=UTC

# record JOB STEP START_HOUR END_HOUR [JQ_OBJECT]: a job on abstract core 0 with GPU 0.
record() {
	jq -nc "{pinfold_record: 1, job: $1, step: \"$2\", user: 0, node: \"n1\", restarts: 0, start: ($christmas + 3600 * $3), end: ($christmas + 3600 * $4),
		cores: \"0\", real_cores: \"0\", cpus: 1, gpus: \"0\", nearness: \"socket\"} + ${5:-{\}}"
}

# Two sockets of four cores, and GPUs 0 to 3 beside cores 2-3, 0-1, 6-7 and 4-5.
four_numa_nodes() { gpu_node 2 2 1 2 "$(nvidia 02)" "$(nvidia 01)" "$(nvidia 04)" "$(nvidia 03)"; }

figure() { pinfold report --json "${@:2}" | jq -c "$1"; }

@test "report: GPU hours count once for a job, however many steps and copies it has" {
	{
		record 1 0 1 2
		record 1 batch 0 3 '{gpus: "0-1"}'
		record 1 extern 0 4 '{gpus: "", restarts: null}'
		record 2 0 0 1 '{nearness: "remote", gpus: "2"}'
		record 2 1 5 6 '{nearness: "remote", gpus: "2"}'
	} >log
	equal "$(figure '[.jobs, .gpu_hours.socket, .gpu_hours.remote, [.remote[].job]]' log log)" '[2,8,6,[2]]'
}

@test "report: the time between a requeued job's runs does not count" {
	{ record 1 batch 0 1 && record 1 batch 5 6 '{restarts: 1}' && record 1 0 0 1 '{node: "n2"}' && record 1 0 5 6 '{node: "n2", restarts: 1}'; } >log
	equal "$(figure '[.jobs, .nodes, .gpu_hours.socket]' log)" '[1,2,4]'
}

@test "report: days are split at midnight, and a switch shows" {
	{ record 1 batch 12 30 && record 2 batch 50 52 '{nearness: "cache", settings: "default=off choose-cores=node"}'; } >log
	equal "$(figure '[.days[] | [.day, .gpu_hours.socket, .choose_cores[]]]' log)" '[["2026-12-24",12,"off"],["2026-12-25",6,"off"],["2026-12-26",0,"node"]]'
	run -0 pinfold report log
	[[ $output =~ 2026-12-25\ \ ={40}\ +6.0\ \ off.*2026-12-26\ \ \#{40}\ +2.0\ \ node ]]
}

@test "report: it reads what syslog and clush put before a line, and counts damaged lines" {
	{
		echo "Dec 24 01:00:00 n1 pinfold[17]: $(record 1 batch 0 1)"
		echo "<30>1 2026-12-24T01:00:00+00:00 n1 pinfold 17 - - $(record 2 batch 0 1)"
		printf 'n1: %s\r\n' "$(record 3 batch 0 1 '{a_later_key: [1]}')"
		echo 'Dec 24 01:00:00 n1 slurmd[9]: pinfold: job 3: cores 0, CPUs 0'
		echo 'Dec 24 01:00:00 n1 dockerd[9]: {"level":"info"}'
		echo "n1: $(record 4 batch 0 1 | cut -c 1-60)"
		record 5 batch 2 1
		record 6 batch 0 1 '{cores: "a-b"}'
		record 7 batch 0 1 '{job: "seven"}'
		record 8 batch 0 1 '{pinfold_record: 2}'
		head -c 100000 /dev/zero | tr '\0' x
	} >log
	equal "$(figure '[.jobs, .damaged_lines, .later_records]' - <log)" '[3,4,1]'
	run -0 pinfold report log
	[[ $output == *'skipped 4 damaged line(s)'*'skipped 1 record(s) of a later release'* ]]
}

@test "report: it says what is wrong with its input" {
	record 1 batch 0 1 >log
	for arguments in 'absent|cannot open absent' '.|cannot read' 'slurm.conf|no step records in slurm.conf' 'log --job 2|none of the 1 record' \
		'log --since yesterday|is not a time such as' 'log --user no-such-user|knows no user' 'log --conf slurm.conf --hardware absent|cannot open absent'; do
		# shellcheck disable=SC2086 # several arguments
		run -2 pinfold report ${arguments%|*}
		[[ $output == *"${arguments#*|}"* ]]
	done
}

@test "report: --job, --user and --since choose the jobs, and names stay text" {
	{
		record 1 batch 0 1 '{name: "a\u001b[2J\nb", nearness: "remote"}'
		record 2 batch 30 31 '{user: 4321, array_job: 9, array_task: 0}'
		record 9 batch 30 31 '{user: 4321, array_job: 9, array_task: 1}'
	} >log
	equal "$(figure .jobs log --user root) $(figure .jobs log --user 4321) $(figure .jobs log --since 2026-12-25T06:30)" '1 2 2'
	equal "$(figure '[.runs[].job] | sort' log --job 9) $(figure '[.runs[].job]' log --job 9_0)" '[2,9] [2]'
	run -0 pinfold report log
	[[ $output == *"job 1 'a\\x1b[2J\\x0ab' of root on n1"* ]]
}

@test "report: the replay says which setting is worth it, on the hardware of each kind of node" {
	local job
	site 'Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 Gres=gpu:4' 'Name=gpu File=/dev/nvidia[0-3]'
	mkdir hardware && four_numa_nodes >hardware/n1.xml
	record 1 batch 0 1 >one
	jq -c 'range(60) as $at | .job += $at | .start += 3600 * $at | .end += 3600 * $at' one >log
	verdict() { jq -c "$1" log | pinfold report --conf slurm.conf --hardware hardware - | grep worth; }
	equal "$(verdict .)" 'choose-cores=socket is worth turning on.'
	equal "$(verdict '.gpus = "2"')" 'choose-cores=node is worth turning on.'
	[[ $(verdict '.gpus = "1"') == 'choose-cores is not worth turning on'* ]]
	equal "$(verdict '.settings = "choose-cores=socket"')" 'choose-cores=socket is worth keeping.'
	[[ $(verdict 'select(.job < 9)') == '8 jobs with GPUs are too few'* ]]

	{ cat one && record 2 batch 0 1 '{node: "n7"}' && record 3 batch 2 3 '{cores: "99"}'; } >log
	equal "$(figure '[.estimate.jobs, .not_replayed]' log --conf slurm.conf --hardware hardware)" '[1,2]'
	equal "$(figure '.runs[0].forecast | [.off, .socket, .node]' log --job 1 --topology hardware/n1.xml)" '["0","2","2"]'
}

@test "report: the stored sample of format 1 reads whole, and gives what the manual shows" {
	local sample=$BATS_TEST_DIRNAME/../data/records-1.log
	four_numa_nodes >node.xml
	equal "$(figure '[.damaged_lines, .later_records, .not_replayed]' "$sample" --topology node.xml)" '[0,0,0]'
	for job in $(grep -o '{.*' "$sample" | jq -s 'map(select(.out_of_memory or .array_job or .step == "extern").job) | unique[]'); do
		diff <(figure '.runs[].records[]' "$sample" --job "$job" | jq -cS . | sort) <(grep -o '{.*' "$sample" | jq -cS "select(.job == $job or .array_job == $job)" | sort)
	done
	# The manual leaves lines out, and each machine has its own names for the users.
	grep -v '^2027-01-\(09\|1\)' "$sample" | pinfold report --topology node.xml - >week
	pinfold report --topology node.xml "$sample" >switch
	pinfold report --topology node.xml "$sample" --job 27 >story
	for name in week switch story; do
		block report.md $name | sed '/^  \.\.\.$/d; s/ of [a-z]* on n1/ on n1/' >shown
		equal "$(grep -vxFf <(sed 's/ of [^ ]* on n1/ on n1/' $name) shown)" ''
		[ -s shown ]
	done
}
