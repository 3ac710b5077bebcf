# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs and jq are in single quotes
# `pinfold audit` on a live node.
# shellcheck source=tests/vm/audited.bash
. /project/tests/vm/audited.bash
# shellcheck source=tests/lab/manual.sh
. /project/tests/lab/manual.sh

case_agrees_with_the_tasks_under_both_plugins() {
	local plugin job
	GRES_CONF=$(</project/etc/gres.conf) TASK_PLUGIN=$STOCK,task/affinity
	cluster_up
	job=$(allocate -n2 -c2 --gres=gpu:2 --mem=200 --ntasks-per-socket=2 --gres-flags=enforce-binding -m block:block)
	for plugin in "$STOCK" "$PINFOLD"; do
		[ "$plugin" = "$STOCK" ] || switch_to "$plugin,task/affinity"
		start_step 2 --jobid="$job" -J 'a TRES=cpu=999' -n2 -c2 --mem=90 --gpu-bind=map_gpu:1,0 probe
		is_silent findings pinfold audit "$job"
		equal "$(result '[.notes, .not_checked, .unknown_allocations]')" '[[],[],[]]'
		equal "$(result '.jobs[0] | [.user, .allocated.memory_mib, .steps[0].enforced.memory_mib, .allocated.cpus == .steps[0].enforced.cpus]')" \
			'["alice",200,90,true]'
		expect "$(result '.jobs[0].steps[0].tres')" '^cpu=4,.*mem=90M'
		equal "$(result '.jobs[0].steps[0].tasks | sort_by(.rank) | [.[].cpus, .[].devices[][8:], .[].place] | join(" ")')" \
			"$(field cpus "$(</tmp/step.out)") $(field gpus "$(</tmp/step.out)") local local"
		result '.jobs[0].steps[0].tasks[].pid' | xargs kill
		await no_steps
	done
	[ -z "$(find /sys/fs/cgroup -name 'pinfold-audit*')" ] || fail "audit left its cgroup"
}

case_sees_missing_fences_whatever_a_job_is_named() {
	local plain forged
	TASK_PLUGIN=task/none
	cluster_up
	plain=$(start_batch 1 -c2 --gres=gpu:1 'exec doze 3000')
	forged=$(start_batch 2 -c2 --gres=gpu:1 -J $'x\nNodes=n1 CPU_IDs=0-7 Mem=800 GRES=gpu:4(IDX:0-3)' 'exec doze 3000')
	findings pinfold audit >/dev/null
	equal "$(result '[.findings | group_by(.job)[] | "\(.[0].job): \(map(.code) | sort | join(" "))"] | join(", ")')" \
		"$plain: cpus-wider devices-wider memory-wider shared-cores, $forged: cpus-wider devices-wider memory-wider shared-cores"
	equal "$(result '[.jobs[].allocated | .memory_mib, .devices[]]')" '[40,"/dev/gpu0",40,"/dev/gpu1"]'

	systemctl stop slurmctld
	expect "$(pinfold audit || true)" "the allocation of job $plain,$forged is unknown"
	systemctl start slurmctld
	await listening 6817
}

case_sees_remote_tasks_and_leftovers() {
	local stepd orphans
	TASK_PLUGIN=$STOCK,task/affinity
	cluster_up
	start_step 4 -n4 -c2 --gpus-per-task=1 'unset SLURM_PROCID; true'
	equal "$(findings pinfold audit) $(result '.findings | length')" 'remote-task 2'
	equal "$(result '.jobs[0].steps[0].tasks | map("\(.nearness):\(.remote_gpus)") | sort | join(" ")')" 'cache:0 cache:0 remote:1 remote:1'
	mapfile -t orphans < <(result '.jobs[0].steps[0].tasks[].pid')
	stepd=$(ps -o ppid= -p "${orphans[0]}")
	kill -KILL "${stepd// /}"
	expect "$(findings pinfold audit)" leftover-processes
	expect "$(pinfold metrics)" '^pinfold_leftover_processes 4$'
	kill "${orphans[@]}"
	await sleeping 0
	equal "$(findings pinfold audit)" leftover-cgroup
}

# counted METRIC: its tasks that have GPUs, as "cache:4 remote:1".
counted() { pinfold metrics | sed -n '/"none"/d; s/^pinfold_'"$1"'{nearness="\(.*\)"} \([1-9].*\)/\1:\2/p' | xargs; }

# batch_verdict_is JOB TEXT [TEXT_FOR_PEOPLE]: the log, audit, the metrics and a step on the same CPUs all say so. Sets `binding`.
batch_verdict_is() {
	expect "$(grep -F "job $1 step batch:" "$LOG")" " \(${3:-$2}\)$"
	findings pinfold audit "$1" >/dev/null
	equal "$(result '.jobs[0].steps[0].tasks[0].verdict')" "$2"
	expect "$(pinfold audit "$1" || true)" "^    task 0, .*  ${3:-$2}$"
	equal "$(counted running_tasks)" "${2%%:*}:1"
	binding=$(run --jobid="$1" --overlap --whole -n1 --cpu-bind=none --show-binding true)
	expect "$binding" "task 0: CPUs .*, (local \($2\)|${3:-$2});"
}

case_one_verdict_everywhere() {
	local job binding advice near
	use_spank
	cluster_up
	start_batch 1 -c4 'exec doze 3000' >/dev/null # has the first socket, and so the CPUs of /dev/gpu[0-1]
	job=$(start_batch 2 -c4 --gres=gpu:4 'exec doze 3000')
	batch_verdict_is "$job" 'remote: 2 of 4 GPUs'
	equal "$(pinfold plan -n1 --cores 2-3 --json | jq -r '.tasks[].nearness')" remote
	expect "$(run --jobid="$job" --overlap pinfold audit "$job" || true)" "^the batch script of job $job .*\[remote-task\]$"
	scancel "$job"
	await no_step_named "$job.*"

	job=$(start_batch 2 -c2 --gres=gpu:1 'exec doze 3000')
	batch_verdict_is "$job" remote
	advice=$(result '.findings[0].text | sub(".*?\\): "; "")')
	expect "$advice" '^Slurm gave the job no CPU on the socket of a GPU; submit it with --exclusive'
	expect "$binding" "; $advice$"
	logged "\[$job.batch\] .*$advice$"
	end_jobs

	job=$(start_batch 1 -c5 --gres=gpu:1 'probe >/tmp/spanning; exec doze 3000')
	equal "$(findings pinfold audit) $(field gpus "$(</tmp/spanning)")" ' 0'
	near=$(hwloc-calc -N pu "$(hwloc-bind --get --pid "$(result '.jobs[0].steps[0].tasks[0].pid')")" xpackage:0)
	batch_verdict_is "$job" "partial: $near of 6 CPUs are local"
	end_jobs

	start_step 4 -n4 -c2 -m block:block --gres=gpu:4 --show-binding true
	equal "$(findings pinfold audit) $(result '[.jobs[0].steps[0].tasks[].verdict] | join(" ")')" ' cache cache cache cache'
	equal "$(counted running_tasks) $(grep -c ', local (cache);' /tmp/srun.out)" 'cache:4 4'
	succeeds_without 'remote|partial|numa|socket' grep -F "job $(result '.jobs[0].job') step 0:" "$LOG"
	equal "$(pinfold plan -n4 --json | jq -r '.tasks[].nearness' | xargs)" 'cache cache cache cache'
	# Each of the three batch scripts counts once, and so does the step that showed its binding.
	expect "$(counted tasks_total)" '^cache:4 partial:2 remote:5$'
	end_jobs
}

# On one socket with two NUMA nodes, where /dev/gpu0 is on the second.
case_shows_the_level() {
	local binding
	[ "$(hwloc-calc -N package all) $(hwloc-calc -N numa all)" = '1 2' ] || skip 'this needs the node 22.05-numa'
	use_spank
	cluster_up
	batch_verdict_is "$(start_batch 1 -c1 --gres=gpu:1 'exec doze 3000')" socket "on its GPU's socket, but not within its NUMA node"
	end_jobs
}

case_a_crash_is_not_taken_for_no_findings() {
	local fake other_case
	for fake in 'kill -SEGV $$' 'exit 0' 'echo {}' 'echo "{\"findings\": []}"; exit 1'; do
		other_case=$(mktemp -d)
		expect "$(case_folder=$other_case findings sh -c "$fake" 2>/dev/null)" '^no valid result'
		[ -e "$other_case/failed" ] || fail "'$fake' would not fail its case"
	done
}

# Once a process exits, cgroup v1 shows it in the root cgroup until it is reaped.
case_ending_processes_are_no_open_fence() {
	cluster_up
	start_batch 1 -c2 --mem=100 'doze 3000 & while :; do
		(for child in 1 2 3 4 5 6; do sleep 0.$child & done; exec sleep 0.8)
	done' >/dev/null
	for _ in {1..20}; do equal "$(findings pinfold audit) $(result '.jobs | length')" ' 1'; done
	end_jobs
}

# A user gets such a process by starting sudo under that name.
case_a_process_of_root_that_is_named_like_slurmstepd() {
	cluster_up
	ln -sf /bin/sleep /tmp/slurmstepd
	bash -c 'exec -a "slurmstepd: [77.0]" /tmp/slurmstepd 3000' &
	# shellcheck disable=SC2064 # the pid is meant as it is now
	trap "kill $!" EXIT
	await grep -qx slurmstepd /proc/$!/comm
	equal "$(findings pinfold audit) $(result .jobs)" ' []'
}

case_passes_over_an_empty_freezer_group() {
	local job=slurm_n1/uid_1000/job_77 group
	[ "$CGROUP" = v1 ] || skip "v2 has no freezer hierarchy"
	cluster_up
	mkdir -p "/sys/fs/cgroup/freezer/$job"
	equal "$(findings pinfold audit) $(result .jobs)" ' []'
	expect "$(pinfold metrics)" '^pinfold_leftover_cgroups 0$'
	nothing_left
	for group in "freezer/$job/step_0" "cpuset/$job" "memory/$job" "devices/$job"; do
		mkdir -p "/sys/fs/cgroup/$group"
		equal "$(findings pinfold audit)" leftover-cgroup
		equal "$(leftover_cgroups)" "/sys/fs/cgroup/${group%/step_0}"
		rmdir "/sys/fs/cgroup/$group"
	done
}

case_says_why_a_job_is_slow() {
	local job
	# The scheduler takes the first socket's cores, and the GPUs are on the second.
	NODE="$HARDWARE Gres=gpu:2" GRES_CONF='Name=gpu File=/dev/gpu[2-3]' SLURM_EXTRA=PrologFlags=Contain
	cluster_up
	job=$(start_batch 5 -c4 --mem=200 --gres=gpu:1 'for worker in 1 2 3 4; do taskset -c 0 doze 3000 & done
		hwloc-bind --membind numa:1 -- dd if=/dev/zero bs=40M count=1 | { head -c 1; exec doze 3000; }')
	taskset -c 2 sh -c 'while :; do :; done' &
	# shellcheck disable=SC2064 # the pid is meant as it is now
	trap "kill $! 2>/dev/null || true" EXIT
	equal "$(findings pinfold audit)" remote-task
	kill $!
	equal "$(result '[.notes[].code] | sort | join(" ")')" 'crowded-cpus outside-process remote-memory'
	expect "$(result '.notes[].text')" "^process $! \(sh, of user root\) is in no job, and is busy on CPUs 2 of job $job$"
	expect "$(result '.notes[].text')" "^step $job.batch has 4 processes that are confined to CPUs 0, of its 0,2,4,6$"
	equal "$(result '[.jobs[0].steps[] | .step, .tres]')" \
		'["batch","cpu=4,mem=200M,node=1,gres/gpu=1","extern","cpu=4,mem=200M,node=1,gres/gpu=1"]'
	equal "$(result '.jobs[0].steps[0].numa_memory_mib["1"] >= 40')" true
	block audit.md commands | sed "s/4711/$job/g; s/gpu07/n1/" | { as alice bash || true; } >/tmp/table
	equal "$(grep -c "^job $job allocated\|\"job\": $job,$" /tmp/table)" 6

	as alice pinfold audit "$job" >/tmp/table || true
	expect "$(</tmp/table)" "^job $job allocated +0,2,4,6 +200  /dev/gpu2  \(cores 0-1; user alice\)$"
	expect "$(</tmp/table)" '^    4 thread\(s\) +0 +0 running$'
	expect "$(</tmp/table)" "^the batch script of job $job runs on CPUs 0,2,4,6 with /dev/gpu2 \(remote\): Slurm gave the job no CPU on the socket of a GPU; .* \[remote-task\]$"
	expect "$(</tmp/table)" '^1 job\(s\), 1 finding\(s\), 2 note\(s\); not checked: device fences \(needs root\)$'
}

case_notes_a_job_at_its_memory_limit() {
	local job
	cluster_up
	start_batch 1 -c2 --mem=40 'exec doze 3000' >/dev/null
	job=$(start_batch 2 -c2 --mem=40 'dd if=/dev/zero of=/var/tmp/cached bs=1M count=60 oflag=sync; exec doze 3000')
	is_silent findings pinfold audit
	equal "$(result '[.notes[] | .job, .code]')" "[$job,\"memory-at-limit\"]"
	end_jobs
	rm /var/tmp/cached
}

case_arrays_that_share_cores() {
	local array
	SLURM_EXTRA='PartitionName=DEFAULT OverSubscribe=FORCE:2'
	cluster_up
	array=$(start_batch 2 -a 2-3 -c8 'exec doze 3000')
	is_silent findings pinfold audit
	equal "$(result '[.unknown_allocations[], .notes[].code]')" '["overlapping-jobs","overlapping-jobs"]'
	is_silent findings pinfold audit "${array}_2"
	equal "$(result '[.jobs[].job] | join(" ")')" "$(squeue -hj "${array}_2" -o %A)"
}

case_a_core_that_goes_offline() {
	local first
	trap 'set_online 1 2 6' EXIT
	cluster_up
	start_batch 1 -c2 'exec doze 3000' >/dev/null
	start_batch 2 -c2 'exec doze 3000' >/dev/null
	start_batch 3 -c2 'exec doze 3000' >/dev/null
	findings pinfold audit >/dev/null
	first=$(result '.jobs[] | select(.allocated.cpus == "2,6") | .job')
	[ -n "$first" ] || fail "no job has CPUs 2,6: $(</tmp/result)"
	set_online 0 2 6
	await runs_elsewhere "$(result --argjson job "$first" '.jobs[] | select(.job == $job) | .steps[0].tasks[0].pid')"
	expect "$(findings pinfold audit)" cpus-wider
	# The other jobs' cores now have other numbers, which is no fault of theirs.
	equal "$(result '[.findings[] | select(.code == "cpus-wider") | .job]')" "[$first]"
	[ "$CGROUP" = v2 ] || expect "$(result '.findings[].text')" "have left their job's cpuset for /slurm_n1/uid_"
	end_jobs
}

runs_elsewhere() {
	if [ "$CGROUP" = v1 ]; then [[ $(<"/proc/$1/cpuset") != *job_* ]]; else ! grep -qP '^Cpus_allowed_list:\t[26,]*$' "/proc/$1/status"; fi
}

# Jobs that end together race in Slurm's removal of their cgroups.
slow_finds_nothing_after_many_jobs() {
	local plugin
	for plugin in "$STOCK" "$PINFOLD"; do
		TASK_PLUGIN=$plugin,task/affinity
		cluster_up
		for _ in {1..4}; do
			as alice sbatch -o /dev/null --array=1-50 --mem=20 --wrap true >/dev/null
			settle
		done
		equal "$(grep -cE 'batch\] done with (job|step)' "$LOG")" 200
		nothing_left
		equal "$(findings pinfold audit) $(result .jobs)" ' []'
		echo "# $plugin: 200 jobs left $(job_cgroups | wc -l) empty freezer groups"
	done
}

# scontrol cuts this list after 127 characters.
slow_a_long_list_of_cores() {
	local job
	TASK_PLUGIN=task/none SLURM_EXTRA=SlurmdParameters=config_overrides NODE='Sockets=64 CoresPerSocket=2 ThreadsPerCore=1'
	GRES_CONF=''
	cluster_up
	job=$(start_batch 1 -n64 --ntasks-per-socket=1 --mem=100 'exec doze 3000')
	findings pinfold audit "$job" >/dev/null
	equal "$(result '.jobs[0].allocated.cores')" "$(seq -s, 0 2 126)"
}

slow_many_jobs_and_a_second_node() {
	local job
	NODES='n[1-2]' SLURM_EXTRA='PartitionName=DEFAULT OverSubscribe=FORCE:4'
	cluster_up
	start_batch 9 -a 1-9 -w n1 -c2 'exec doze 3000' >/dev/null
	start_batch 10 -w n2 -c2 --gres=gpu:1 'exec doze 3000' >/dev/null
	start_step 12 -N2 -n2 -c2 --gres=gpu:1 '{ echo "$SLURMD_NODENAME $SLURM_JOB_ID $(probe)"; }'
	for node in n1 n2; do
		read -r _ job seen < <(grep "^$node" /tmp/step.out)
		expect "$(findings pinfold audit --node $node)" '^(remote-task)?$'
		equal "$(result '[(.jobs | length), .unknown_allocations]')" "[$([ $node = n1 ] && echo 10 || echo 2),[]]"
		equal "$(result --argjson job "$job" '.jobs[] | select(.job == $job) | "\(.allocated.cpus) \(.allocated.devices[0][8:]) \(.steps[0].tres[:5])"')" \
			"$(field cpus "$seen") $(field gpus "$seen") cpu=4"
	done
}

# The order of the types on the node's line, and not that of gres.conf, is Slurm's.
slow_gpus_of_two_types() {
	NODE="$HARDWARE Gres=gpu:b:2,gpu:a:2" TASK_PLUGIN=$STOCK,task/affinity
	GRES_CONF=$'Name=gpu Type=a File=/dev/gpu[0-1]\nName=gpu Type=b File=/dev/gpu[2-3]'
	cluster_up
	start_step 1 -n1 -c2 --gres=gpu:a:1 probe
	expect "$(findings pinfold audit)" '^(remote-task)?$'
	equal "$(result '.jobs[0].allocated.devices[][8:]')" "$(field gpus "$(</tmp/step.out)")"
}

slow_under_hidden_processes() {
	trap 'mount -o remount,hidepid=0 /proc' EXIT
	cluster_up
	start_step 1 -n1 -c2 true
	mount -o remount,hidepid=2 /proc
	is_silent findings as alice pinfold audit
	equal "$(result '.jobs[0].steps[0].tasks[0].rank')" 0
	expect "$(result '.not_checked[]')" 'hidden by /proc'
}
