# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs and jq are in single quotes
# `pinfold status`, the metrics and the log, on one live node.

# shellcheck source=tests/vm/audited.bash
. /project/tests/vm/audited.bash
# shellcheck source=tests/lab/manual.sh
. /project/tests/lab/manual.sh

# says LABEL: that line of `pinfold status`.
says() { pinfold status | sed -n "s/^$1: *//p"; }
state() { pinfold status | sed -n 's/^\(enforced\|restart\): *//p' | paste -sd /; }

replace_plugin() { cat "$@" >/tmp/plugin && install /tmp/plugin "$1"; }

case_status() {
	local plugin on='cores, memory, devices (not swap)' surely=needed
	plugin=$(dpkg -L pinfold | grep task_cgroup_pinfold.so)
	cp "$plugin" /tmp/original
	trap 'install /tmp/original "$(dpkg -L pinfold | grep task_cgroup_pinfold.so)"' EXIT
	since 23.11 || surely='may be needed'
	TASK_PLUGIN=$STOCK,task/affinity
	cluster_up

	# Before any look at it, all that shows is that a file was written.
	touch /etc/slurm/cgroup.conf
	equal "$(state)" 'unknown until slurmd restarts/may be needed for cgroup.conf'
	restart_slurmd
	equal "$(says slurmd) / $(says 'task plugins')" "running, Slurm $(slurmd -V | cut -d' ' -f2) / task/affinity, task/cgroup"
	write_conf
	echo 'PartitionName=other Nodes=n1' >>/etc/slurm/slurm.conf
	equal "$(state)" "$on/not needed"
	TASK_PLUGIN=$PINFOLD,task/affinity
	write_conf
	equal "$(says 'task plugins') / $(state)" "task/affinity, task/cgroup / $on/needed for slurm.conf"

	restart_slurmd
	expect "$(says 'task plugins')" "^task/affinity, task/cgroup_pinfold $(pinfold --version | grep -oP ' \K[0-9.]+(?=,)')$"
	sed -i /ConstrainDevices/d /etc/slurm/cgroup.conf
	equal "$(state) $(field gpus "$(run --gres=gpu:1 probe)")" "$on/$surely for cgroup.conf 0"
	expect "$(as alice pinfold status)" "enforced: +cores, memory, devices"
	scontrol reconfigure
	await gpus_are_open
	equal "$(says enforced)" 'cores, memory (not swap, devices)'
	! since 23.11 || equal "$(says restart)" 'not needed'

	switch_to "$PINFOLD"
	replace_plugin "$plugin"
	equal "$(says restart)" 'not needed'
	replace_plugin "$plugin" /etc/hostname
	equal "$(says restart)" 'needed for task_cgroup_pinfold.so'
	echo 'what is this' >>/etc/slurm/gres.conf
	expect "$(says config) $(says slurmd)" '^/etc/slurm/gres.conf:2: expected Key=value.* running'

	switch_to task/affinity
	equal "$(state)" 'nothing/not needed'
	systemctl stop slurmd
	expect "$(pinfold status || echo "status $?")" '^status 1$'
}

case_status_shows_the_settings() {
	use_spank default=cpu,mem pairing=off warn-remote=on nics=mlx5_0,mlx5_1 enforce-binding=warn
	cluster_up
	: >/etc/slurm/plugstack.conf # slurmd has not read this
	equal "$(as alice pinfold status | sed -n 's/^settings: *//p')" \
		'default=cpu,mem pairing=off choose-cores=off warn-remote=on nics=mlx5_0,mlx5_1 enforce-binding=warn follow-workers=off record=on show-usage=off'
	restart_slurmd
	await setting_is pairing on
	switch_to "$STOCK"
	equal "$(pinfold status --json | jq -c .settings)" null
}

choose_cores() {
	use_spank "choose-cores=$1"
	switch_to "$TASK_PLUGIN"
	await setting_is choose-cores "$1"
}

# slurmctld gives the job core 0, and its GPU is beside cores 2-3.
case_chosen_cores() {
	local job user row
	NODE="$HARDWARE Gres=gpu:2" GRES_CONF='Name=gpu File=/dev/gpu[2-3]'
	use_spank choose-cores=node
	cluster_up
	job=$(start_batch 1 -c2 --gres=gpu:1 'exec doze 3000')
	expect "$(scontrol -d show job "$job")" 'CPU_IDs=0-1 '
	row="^job $job allocated +1,5 .*\(cores 2 in place of 0; user alice\)$"
	for user in root alice; do expect "$(as $user pinfold audit)" "$row"; done
	equal "$(findings pinfold audit) $(result '[.jobs[0].steps[0].tasks[0].cpus, .not_checked]')" ' ["1,5",[]]'
	equal "$(pinfold metrics | grep 'source="audit"\|^pinfold_running_tasks.* [1-9]')" 'pinfold_running_tasks{nearness="cache"} 1'
	expect "$(says roll-back)" "^not safe; first set choose-cores=off.*moved jobs: $job$"

	rm /var/lib/slurm/slurmd/n1/pinfold-n1.*
	equal "$(findings pinfold audit) $(result '.not_checked[]')" ' which cores (not in the map of choose-cores; only counted)'
	choose_cores off
	expect "$(pinfold audit)" "$row"
	expect "$(says roll-back)" "^not safe until the jobs.*: $job$"
	equal "$(pinfold status --json | jq -c .choose_cores.moved_jobs)" "[$job]"

	# Rolled back too early, task/cgroup gives the moved job's core to another.
	switch_to "$STOCK,task/affinity"
	expect "$(pinfold audit)" "$row"
	expect "$(as alice pinfold check || true)" "has moved: $job \[early-roll-back\]"
	start_batch 2 -c6 'exec doze 3000' >/dev/null
	equal "$(findings pinfold audit)" shared-cores
	end_jobs
	succeeds_without '^roll-back:' pinfold status
	succeeds_without early-roll-back findings pinfold check
	TASK_PLUGIN=$PINFOLD,task/affinity
	choose_cores off
	equal "$(says roll-back)" safe

	CGROUP_CONF=${CGROUP_CONF/ConstrainCores=yes/ConstrainCores=no}
	choose_cores socket
	expect "$(says choose-cores)" '^acts as off: .*ConstrainCores'
}

setting_is() { [ "$(pinfold status --json | jq -r --arg key "$1" '.settings[$key]')" = "$2" ]; }

gpus_are_open() { [ "$(field gpus "$(run --gres=gpu:1 probe)")" = 0,1,2,3 ]; }

scrape() {
	exec 3<>/dev/tcp/127.0.0.1/9100
	printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3
	grep '^pinfold_\|^node_textfile' <&3
	exec 3<&-
}

case_metrics_reach_node_exporter() {
	local folder=/var/lib/prometheus/node-exporter odd='ev"il\{x}' job scraped line
	command -v promtool >/dev/null || skip 'this node has no Prometheus'
	trap 'systemctl -q disable --now pinfold-metrics.timer; systemctl stop exporter; sed -i "/:4242:/d" /etc/passwd' EXIT
	GRES_CONF=$'Name=gpu File=/dev/gpu[0-1] Cores=2-3\nName=gpu File=/dev/gpu[2-3] Cores=0-1'
	cluster_up
	refused -c2 --gres=gpu:1 --gres-flags=enforce-binding >/dev/null
	cluster_down # the counters outlast it
	GRES_CONF='Name=gpu File=/dev/gpu[0-3]'
	write_conf
	systemctl start slurmctld slurmd
	await listening 6818
	systemd-run -q --collect --unit=exporter --uid=prometheus prometheus-node-exporter --web.listen-address=127.0.0.1:9100 \
		--collector.disable-defaults --collector.textfile --collector.textfile.directory=$folder
	run -n4 -c2 --gpus-per-task=1 --cpu-bind=map_cpu:0,1,2,3 true
	printf '%s:x:4242:1000::/tmp:/bin/sh\n' "$odd" >>/etc/passwd
	job=$(setpriv --reuid=4242 --regid=1000 --clear-groups sbatch --parsable -o /dev/null -c2 --gres=gpu:1 --wrap 'srun doze 3000')
	await sleeping 1

	mkdir -p /etc/systemd/system/pinfold-metrics.timer.d
	printf '[Timer]\nRandomizedDelaySec=0\n' >/etc/systemd/system/pinfold-metrics.timer.d/lab.conf
	bash -e <(block monitor.md timer)
	rm -r /etc/systemd/system/pinfold-metrics.timer.d
	await test -s $folder/pinfold.prom
	await listening 9100
	scraped=$(scrape)
	for line in 'node_textfile_scrape_error 0' 'pinfold_slurmd_up 1' 'pinfold_enforced{fence="devices"} 1' \
		'pinfold_enforced{fence="swap"} 0' 'pinfold_steps_total{result="placed"} 3' 'pinfold_steps_total{result="refused"} 1' \
		'pinfold_tasks_total{nearness="cache"} 4' 'pinfold_tasks_total{nearness="remote"} 2' \
		'pinfold_running_tasks{nearness="cache"} 2' 'pinfold_leftover_processes 0'; do
		grep -qxF "$line" <<<"$scraped" || fail "no '$line' in: $scraped"
	done
	equal "$(grep ^pinfold_gpu_jobs <<<"$scraped" | sed 's/.*gpu="\(.\)".* /\1:/' | xargs)" '0:1 1:0 2:0 3:0'
	refute "$scraped" 'user=|slurm_job=|collector_success.* 0$'

	sed -i /ConstrainCores/d /etc/slurm/cgroup.conf
	pinfold metrics --jobs $folder/pinfold.prom
	scraped=$(scrape)
	expect "$scraped" '^pinfold_findings\{code="cores-unfenced",severity="warning",source="check"\} 1$'
	expect "$scraped" '^pinfold_restart_needed\{cause="config"\} 1$'
	grep -qF "slurm_job=\"$job\",user=\"ev\\\"il\\\\{x}\"} 1" <<<"$scraped" || fail "$scraped"
	promtool check metrics <$folder/pinfold.prom
	promtool test rules /project/tests/data/alerts-test.yml
	# An alert on a metric that nothing writes would never fire.
	while read -r line; do expect "$scraped" "^$line\b"; done < <(grep -oE '\b(pinfold|node)_[a-z_]+' /usr/share/pinfold/alerts.yml)
	end_jobs
}

# What slurmctld has counted so far: the requests about one job, and those about all jobs or about steps.
requests() {
	sdiag | awk '$1 ~ /^REQUEST_JOB_(STEP_)?INFO/ && match($0, /count:[0-9]+/) {
		count[$1 == "REQUEST_JOB_INFO_SINGLE"] += substr($0, RSTART + 6, RLENGTH - 6) } END { print count[1] + 0, count[0] + 0 }'
}

# Writes the metrics to /tmp/metrics, and prints by how much both counts rose.
requests_of_metrics() {
	local before after
	read -ra before < <(requests)
	pinfold metrics /tmp/metrics
	read -ra after < <(requests)
	echo $((after[0] - before[0])) $((after[1] - before[1]))
}

case_metrics_ask_only_about_new_jobs() {
	NODE='CPUs=16 Sockets=2 CoresPerSocket=8 ThreadsPerCore=1' GRES_CONF='' TASK_PLUGIN=task/none
	SLURM_EXTRA=SlurmdParameters=config_overrides
	cluster_up
	start_batch 9 -a 1-9 'exec doze 3000' >/dev/null
	equal "$(requests_of_metrics) / $(requests_of_metrics)" '9 0 / 0 0'
	start_batch 10 'exec doze 3000' >/dev/null
	equal "$(requests_of_metrics)" '1 0'
	expect "$(</tmp/metrics)" '^pinfold_findings\{source="audit",code="memory-wider",severity="error"\} 10$'
	equal "$(grep -c '^pinfold_collector_success.* 1$' /tmp/metrics)" 4

	systemctl stop slurmctld
	expect "$(pinfold metrics /tmp/metrics 2>&1)" 'slurmctld did not answer'
	systemctl start slurmctld
	await listening 6817
	expect "$(</tmp/metrics)" '^pinfold_findings\{source="audit",code="memory-wider",severity="error"\} 10$'
	equal "$(grep -oP '^pinfold_collector_success\{part="\K\w+(?=.* 0$)' /tmp/metrics | xargs)" 'audit slurmctld'
	end_jobs
}

case_metrics_of_requeued_jobs_and_bare_allocations() {
	local job
	GRES_CONF=$(</project/etc/gres.conf)
	cluster_up
	job=$(start_batch 1 -c2 'exec doze 3000')
	equal "$(requests_of_metrics)" '1 0'
	scontrol requeuehold "$job"
	await sleeping 0
	await no_steps
	start_batch 1 -c2 'exec doze 3000' >/dev/null # takes the first job's core
	await scontrol release "$job"
	scontrol update JobId="$job" StartTime=now
	await sleeping 2
	allocate --gres=gpu:2 >/dev/null
	equal "$(requests_of_metrics)" '2 0'
	expect "$(</tmp/metrics)" '^pinfold_collector_success\{part="audit"\} 1$'
	succeeds_without 'source="audit"' cat /tmp/metrics
	equal "$(grep -oP '^pinfold_gpu_jobs\{gpu="\K\d(?=.* 1$)' /tmp/metrics | paste -sd,)" \
		"$(scontrol -d show job | grep -oP 'GRES=gpu:2\(IDX:\K[^)]*' | tr - ,)"
	end_jobs
}

# Each rank prints its own part of the step's line, from the kernel.
case_the_log_after_the_job() {
	local output lines rank
	SLURM_EXTRA=PrologFlags=Contain
	cluster_up
	output=$(batch -n4 -c2 --gres=gpu:4 'srun -c2 --gpus-per-task=1 probe; srun -n2 -c2 --gres=none true')
	lines=$(grep '\[1\..*pinfold:' "$LOG")
	equal "$(grep -c 'job 1: cores 0-3, CPUs 0-7, memory 160 MiB' <<<"$lines") $(wc -l <<<"$lines")" '1 5'
	equal "$(grep -oP 'step \K\w+(?=: user alice \(1000\))' <<<"$lines" | xargs)" 'extern batch 0 1'
	for rank in 0 1 2 3; do
		[[ $output =~ task=$rank\ cpus=([^ ]*)\ [^$'\n']*gpus=([0-9]) ]] || fail "$output"
		expect "$lines" "step 0:.* rank $rank on CPUs ${BASH_REMATCH[1]} with /dev/gpu${BASH_REMATCH[2]} \(cache\)"
	done
	expect "$lines" 'step 1:.* ranks 0-1 on CPUs .* with no devices$'
}
