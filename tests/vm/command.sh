# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# The pinfold command on a live node. tests/cli has the rest, which needs no node.

# findings SUBCOMMAND...: the codes of the findings, which must agree with the exit status.
findings() {
	local status=0 codes
	pinfold "$@" --json >/tmp/result || status=$?
	codes=$(jq -r '.findings[].code' /tmp/result | sort -u | xargs)
	equal "$status" "$([ -z "$codes" ] && echo 0 || echo 1)"
	echo "$codes"
}

# From 26.05 slurmd wants a cgroup of its own even for this.
slurmd_accepts() { systemd-run -q --wait --pipe --collect -p Delegate=yes slurmd -G; }

sleeping() { [ "$(pgrep -c -U alice -x sleep)" = "$1" ]; }

# start_step JOB SLEEPERS SRUN_OPTION...
start_step() {
	run --jobid="$1" "${@:3}" sleep 600 >/dev/null &
	await sleeping "$2"
}

case_right_config_under_both_plugins() {
	local plugin job
	trap plain_gpus EXIT
	disguise_gpus
	GRES_CONF=$(</project/etc/gres.conf) TASK_PLUGIN=$STOCK,task/affinity
	cluster_up
	equal "$(pinfold map --cores 1) $(pinfold map --cpus 3,5)" "$(hwloc-calc --po -I pu core:1) 2-3"
	equal "$(pinfold map --gres)" "$(grep -v '^#' /project/etc/gres.conf)"
	job=$(allocate -n2 -c2 --gres=gpu:2 --mem=200 --ntasks-per-socket=2 --gres-flags=enforce-binding -m block:block)
	for plugin in "$STOCK" "$PINFOLD"; do
		[ "$plugin" = "$STOCK" ] || switch_to "$plugin,task/affinity"
		equal "$(findings check)" ''
		equal "$(jq -c .not_checked /tmp/result)" '[]'
		run --jobid="$job" -n2 -c2 --mem=90 --gpu-bind=map_gpu:1,0 sh -c 'probe; exec sleep 600' >/tmp/probed &
		await sleeping 2
		equal "$(findings audit "$job")" ''
		equal "$(jq -c '.jobs[0] | [.allocated.memory_mib, .steps[0].enforced.memory_mib, .allocated.cpus == .steps[0].enforced.cpus]' /tmp/result)" '[200,90,true]'
		jq -r '.jobs[0].steps[0].tasks | sort_by(.rank) | [.[].cpus, .[].devices[][8:], .[].place] | join(" ")' /tmp/result >/tmp/audited
		pkill -P "$(pgrep -f "^slurmstepd: .$job")" -x sleep
		wait $! || true
		equal "$(</tmp/audited)" "$(field cpus "$(</tmp/probed)") $(field gpus "$(</tmp/probed)") local local"
	done
	[ -z "$(find /sys/fs/cgroup -name 'pinfold-audit*')" ] || fail "audit left its cgroup"

	rm -rf /tmp/capture
	expect "$(pinfold capture /tmp/capture)" 'Read it before you share it'
	equal "$(pinfold map --from /tmp/capture)" "$(pinfold map)"
	equal "$(pinfold check --from /tmp/capture --json)" "$(pinfold check --json)"
}

case_audit_sees_what_is_wrong() {
	local first second stepd
	TASK_PLUGIN=task/none
	cluster_up
	first=$(allocate -c2 --gres=gpu:1) second=$(allocate -c2 --gres=gpu:1)
	start_step "$first" 1
	start_step "$second" 2
	equal "$(findings audit)" 'cpus-wider devices-wider memory-wider shared-cores'
	equal "$(findings check)" task-plugin-missing
	equal "$(as alice pinfold audit --json | jq -c '[.jobs[].steps[].enforced.devices]')" '[null,null]'
	scancel "$first" "$second"
	settle

	switch_to "$STOCK,task/affinity"
	first=$(allocate -n4 -c2 --gpus-per-task=1)
	start_step "$first" 4 -n4 -c2 --gpus-per-task=1
	equal "$(findings audit) $(jq '.findings | length' /tmp/result)" 'remote-task 2'
	stepd=$(pgrep -f "^slurmstepd: .$first")
	mapfile -t orphans < <(pgrep -P "$stepd")
	kill -KILL "$stepd"
	expect "$(findings audit)" leftover-processes
	kill "${orphans[@]}"
	await sleeping 0
	equal "$(findings audit)" leftover-cgroup
}

case_health_check() {
	local plugin
	plugin=$(dpkg -L pinfold | grep task_cgroup_pinfold.so)
	cluster_up
	/usr/share/pinfold/healthcheck
	equal "$(node_state)" idle

	sed -i /ConstrainDevices/d /etc/slurm/cgroup.conf
	equal "$(findings check --drain) $(jq .drained /tmp/result)" 'devices-unfenced true'
	expect "$(sinfo -ho '%t %100E')" '^drain pinfold: ConstrainDevices is off'
	scontrol update NodeName=n1 State=DRAIN Reason=mine
	equal "$(findings check --drain) $(jq .drained /tmp/result)" 'devices-unfenced false'
	write_conf
	equal "$(findings check --drain) $(sinfo -ho '%t %E')" ' drain mine'

	cluster_down
	mkdir -p /tmp/plugins
	cp "${plugin%/*}/task_cgroup.so" /tmp/plugins/
	echo PluginDir=/tmp/plugins >>/etc/slurm/slurm.conf
	equal "$(findings check)" plugin-not-installed
	# The same plugin, marked as built for the next micro release.
	version=$(pinfold --version | grep -oE '[0-9.]+$')
	IFS=. read -r major minor micro <<<"$version"
	LC_ALL=C sed "s/$(printf '\\x%02x' "$micro" $((10#$minor)) "$major" 0)/$(printf '\\x%02x' $((micro + 1)) $((10#$minor)) "$major" 0)/g" "$plugin" >/tmp/plugins/task_cgroup_pinfold.so
	equal "$(findings check)" plugin-for-other-slurm
}

case_device_files_against_the_bus() {
	trap plain_gpus EXIT
	disguise_gpus
	cluster_down
	GRES_CONF=$'Name=gpu File=/dev/gpu[0-1]\nName=gpu File=/dev/tty1\nName=gpu File=/etc/hosts'
	write_conf
	equal "$(findings check)" 'file-no-device file-no-gpu gpu-unlisted'
	GRES_CONF='Name=gpu File=/dev/gpu[0-3] Cores=0,2'
	write_conf
	equal "$(findings check)" wrong-cores
	GRES_CONF=$(jq -r '.findings[0].corrected_lines[]' /tmp/result)
	write_conf
	equal "$(findings check)" ''
	slurmd_accepts
}

# Whether a line is read at all is settled by slurmd.
case_reads_what_slurmd_reads() {
	local text theirs ours
	cluster_down
	: >/etc/slurm/empty.conf
	for text in '\xef\xbb\xbf# BOM\n' 'Prolog=\n' '  Include empty.conf\n' 'include empty.conf # ünï\r\n' 'KillWait = 5\n' \
		'KillWait=5 WaitTime=1\n' 'NodeName=x \\ # more\n\tCPUs=1\n' 'KillWait=5 \\\\\n' 'Prolog=""\n'; do
		write_conf
		printf %b "$text" | cat - /etc/slurm/slurm.conf >/tmp/edited
		cp /tmp/edited /etc/slurm/slurm.conf
		theirs=reads ours=reads
		slurmd_accepts >/dev/null 2>&1 || theirs=rejects
		pinfold map >/dev/null 2>&1 || ours=rejects
		equal "$text: $ours" "$text: $theirs"
	done
}
