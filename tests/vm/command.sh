# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# The pinfold command on a live node. tests/cli has the rest, which needs no node.

# findings SUBCOMMAND...: the codes of the findings, or "none", if the exit status agrees.
findings() {
	local status=0 codes
	pinfold "$@" --json >/tmp/result || status=$?
	codes=$(jq -r '.findings[].code' /tmp/result | sort -u | xargs)
	case $status:$codes in
	0:) echo none ;;
	1:?*) echo "$codes" ;;
	*) echo "status $status with $(</tmp/result)" ;;
	esac
}

# From 26.05 slurmd wants a cgroup of its own even for this.
slurmd_accepts() { systemd-run -q --wait --pipe --collect -p Delegate=yes slurmd -G; }

case_right_config_under_both_plugins() {
	local plugin memory
	trap plain_gpus EXIT
	disguise_gpus
	GRES_CONF=$(</project/etc/gres.conf) TASK_PLUGIN=$STOCK,task/affinity
	cluster_up
	equal "$(pinfold map --cores 1) $(pinfold map --cpus 3,5)" "$(hwloc-calc --po -I pu core:1) 2-3"
	equal "$(pinfold map --gres)" "$(grep -v '^#' /project/etc/gres.conf)"
	for plugin in "$STOCK" "$PINFOLD"; do
		[ "$plugin" = "$STOCK" ] || switch_to "$plugin,task/affinity"
		equal "$(findings check)" none
		equal "$(jq -c .not_checked /tmp/result)" '[]'
	done

	rm -rf /tmp/capture
	expect "$(pinfold capture /tmp/capture)" 'Read it before you share it'
	equal "$(pinfold map --from /tmp/capture)" "$(pinfold map)"
	equal "$(jq .facts.slurmd_has_hwloc /tmp/capture/capture.json)" true
	equal "$(pinfold check --from /tmp/capture --json)" "$(pinfold check --json)"

	# To the MiB, the memory is what slurmd finds.
	memory=$(slurmd -C | grep -oP 'RealMemory=\K[0-9]+')
	sed -i "s/RealMemory=800/RealMemory=$memory/" /etc/slurm/slurm.conf
	equal "$(findings check)" none
	sed -i "s/RealMemory=$memory/RealMemory=$((memory + 1))/" /etc/slurm/slurm.conf
	equal "$(findings check)" memory-too-high
}

case_installed_plugin() {
	local plugin
	plugin=$(dpkg -L pinfold | grep task_cgroup_pinfold.so)
	cluster_down
	write_conf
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
	equal "$(findings check)" none
	# slurmd -G exits 0 whatever it makes of the lines, so its report is read.
	equal "$(slurmd_accepts 2>&1 | grep -oP 'File=\S+ Cores=\S+' | xargs)" 'File=/dev/gpu[0-1] Cores=0-1 File=/dev/gpu[2-3] Cores=2-3'
}

# The states of two one-GPU jobs that ask for no memory, once the scheduler has seen both.
two_plain_jobs() {
	for _ in 1 2; do as alice sbatch -Q -c2 --gres=gpu:1 -o /dev/null --wrap 'sleep 3000'; done
	await jobs_are_scheduled
	squeue -h -S i -o %t | xargs
}

jobs_are_scheduled() { [ "$(squeue -ho '%t %r' | grep -cE '^R |^PD Resources')" = 2 ]; }

# restart_with SED_SCRIPT: on a slurm.conf that is changed in that way.
restart_with() {
	cluster_down
	sed -i "$1" /etc/slurm/slurm.conf
	systemctl start slurmctld
	await listening 6817
	systemctl start slurmd
	await node_is idle
}

# Why the fix of memory-unscheduled is no edit, and names DefMemPerCPU=.
case_scheduled_memory_needs_a_default() {
	SELECT=CR_Core
	cluster_up
	restart_with /^DefMemPerCPU=/d
	equal "$(two_plain_jobs)" 'R R'
	pinfold check --release 23.02 --json >/tmp/result || true
	expect "$(jq -r '.findings[] | select(.code == "memory-unscheduled" and .edits == []).remedy' /tmp/result)" \
		'DefMemPerCPU=.*SelectTypeParameters=CR_Core_Memory'
	restart_with s/=CR_Core$/=CR_Core_Memory/
	equal "$(two_plain_jobs)" 'R PD'
	restart_with '$a DefMemPerCPU=20'
	equal "$(two_plain_jobs)" 'R R'
	cluster_down
}

case_cpus_that_fit_no_product() {
	NODE='CPUs=16 Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 Gres=gpu:4'
	trap plain_gpus EXIT
	disguise_gpus
	cluster_up
	equal "$(findings check)" settings-conflict
	expect "$(jq -r '.findings[0].text' /tmp/result)" "gives the node $(sinfo -ho %c) CPUs$"
	expect "$(journalctl -u slurmctld && cat /var/log/slurm/slurmctld.log)" 'error: .*CPUs=16 match no'
}

is_registered_since() { [ "$(scontrol show node n1 | grep -o 'SlurmdStartTime=.*')" != "$1" ] && node_is idle; }
has_gres() { [ "$(sinfo -ho '%t %G' 2>/dev/null)" = "idle $1" ]; }

case_cores_that_slurmctld_lacks() {
	local started
	trap plain_gpus EXIT
	disguise_gpus
	cluster_up
	equal "$(findings check)" none
	started=$(scontrol show node n1 | grep -o 'SlurmdStartTime=.*')
	GRES_CONF=$(</project/etc/gres.conf)
	write_conf
	restart_slurmd
	await is_registered_since "$started"
	has_gres gpu:4
	equal "$(findings check)" stale-cores
	expect "$(jq -r '.findings[0].remedy' /tmp/result)" 'scontrol reconfigure'
	if since 23.11; then scontrol reconfigure; else systemctl restart slurmctld; fi
	await has_gres 'gpu:4(S:0-1)'
	equal "$(findings check)" none

	set_online 0 7
	trap 'set_online 1 7; plain_gpus' EXIT
	equal "$(findings check) $(jq -c '[.findings[].edits[]]' /tmp/result)" 'cpus-offline []'
}

# The kernel tells each job its CPUs and GPU, and hwloc-calc makes cores of those.
case_map_shows_the_jobs() {
	local choice job seen file
	for choice in off node; do
		use_spank choose-cores=$choice
		cluster_up
		rm -f /tmp/seen-*
		for job in 1 2; do
			as alice sbatch -Q -c2 --gres=gpu:1 -o /tmp/seen-$job --wrap 'probe; exec sleep 3000'
			await grep -qs ^task= /tmp/seen-$job
		done
		pinfold map --json >/tmp/result
		for job in 1 2; do
			seen=$(</tmp/seen-$job) file=/dev/gpu$(field gpus "$seen")
			equal "$(jq -r "[.cores[] | select(.jobs == [$job]).core] | join(\",\")" /tmp/result)" \
				"$(hwloc-calc -I core "$(mask_of "$(field cpus "$seen")")")"
			equal "$(jq -r ".devices[] | select(.jobs == [$job]).file" /tmp/result)" "$file"
			expect "$(as alice pinfold map)" "$file .*held by job $job$"
			expect "$(pinfold map)" "job $job \(alice\) has core [0-3]$"
		done
	done
	cluster_down
}

# slurmd's log says which arguments the plugin ignores.
case_reads_plugstack_as_slurm_does() {
	trap 'plain_gpus; rm -rf /etc/slurm/stack.d' EXIT
	disguise_gpus
	mkdir -p /etc/slurm/stack.d
	use_spank default=cpu pairng=off
	echo "$PLUGSTACK" >/etc/slurm/stack.d/a.conf
	use_spank warn-remot=on
	echo "$PLUGSTACK" >/etc/slurm/stack.d/b.conf
	PLUGSTACK='include stack.d/*.conf nic=none'
	cluster_up
	logged "ignoring 'pairng=off'"
	logged "ignoring 'warn-remot=on'"
	not_logged "ignoring 'nic="
	equal "$(findings check)" plugstack-ignored
	equal "$(jq -r '.findings[] | .file, (.text | scan("pairng|nic=none|warn-remot"))' /tmp/result | xargs -n1 basename | xargs)" \
		'plugstack.conf nic=none a.conf pairng b.conf warn-remot'
}

# start_own_slurmd OPTION...
start_own_slurmd() {
	systemd-run -q --collect --unit=own-slurmd -p Delegate=yes -p KillMode=process -p LimitNOFILE=1024 slurmd -D "$@"
	await listening 6818
}

case_dynamic_nodes() {
	local conf=/etc/slurm/slurm.conf fetches
	trap 'systemctl stop own-slurmd; plain_gpus' EXIT
	disguise_gpus
	SLURM_EXTRA=MaxNodeCount=4
	cluster_up
	cluster_down
	rm -rf /var/lib/slurm/slurmctld/*
	sed -i '/^NodeName/d; s|slurmd/%n|slurmd/n1|' $conf
	systemctl start slurmctld
	await listening 6817
	start_own_slurmd -Z --conf 'RealMemory=700 Gres=gpu:4 CpuSpecList=6-7'
	await node_is idle
	equal "$(findings check) $(jq -c '[.node, .not_checked]' /tmp/result)" 'none ["n1",[]]'
	equal "$(pinfold map --json | jq -c '[.cores[3].reserved, (.devices | length)]')" '[true,4]'
	equal "$(findings audit)" none
	rm -rf /tmp/capture
	pinfold capture /tmp/capture
	equal "$(pinfold map --from /tmp/capture)" "$(pinfold map)"
	sed -i 's/0-3/0-2/' /etc/slurm/gres.conf
	equal "$(findings check)" 'gpu-unlisted gres-count'
	systemctl stop slurmctld
	equal "$(findings check)" 'gpu-unlisted gres-count'
	systemctl stop own-slurmd

	# slurmctld gives this host a name of its choice.
	write_conf
	rm -rf /var/lib/slurm/slurmctld/*
	sed -i 's/^NodeName=n1 .*/& State=FUTURE/; s/^NodeName=n1/NodeName=later7/; s|slurmd/%n|slurmd/n1|' $conf
	systemctl start slurmctld
	await listening 6817
	start_own_slurmd -F
	await node_is idle
	equal "$(findings check) $(jq -r .node /tmp/result)" 'none later7'

	# slurmctld cannot look up a short name in a long one. Once a run has left its notes, the timer need not fetch all nodes for it.
	scontrol update nodename=later7 nodehostname=n1.lab.invalid
	pinfold metrics >/dev/null
	fetches=$(request_count REQUEST_NODE_INFO)
	expect "$(pinfold metrics)" 'pinfold_collector_success.part="slurmctld". 1'
	equal "$(request_count REQUEST_NODE_INFO)" "$fetches"
	rm /var/lib/slurm/slurmd/n1/pinfold-later7.notes
	pinfold metrics >/dev/null
	(($(request_count REQUEST_NODE_INFO) > fetches)) || fail "without the notes, the name came from nowhere"
}

case_the_config_that_slurmd_uses() {
	trap 'systemctl stop own-slurmd; rm -rf /tmp/trial /tmp/slurmd' EXIT
	cluster_up
	systemctl stop slurmd
	cp -r /etc/slurm /tmp/trial
	sed -i /ConstrainCores/d /tmp/trial/cgroup.conf

	# A user's process of that name is not believed.
	cp /bin/bash /tmp/slurmd
	setpriv --reuid=alice /tmp/slurmd -c 'read -t 600 <>/dev/ptmx' -f /tmp/trial/slurm.conf &
	await grep -qx slurmd /proc/$!/comm
	equal "$(findings check)" none
	kill $!

	start_own_slurmd -f /tmp/trial/slurm.conf
	equal "$(findings check) $(jq -r '.findings[0].file' /tmp/result)" 'cores-unfenced /tmp/trial/cgroup.conf'
}

# Whether a line is read at all is settled by slurmd.
case_reads_what_slurmd_reads() {
	local text theirs ours verdicts=''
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
		verdicts+=" $theirs"
	done
	expect "$verdicts" reads
	expect "$verdicts" rejects
}
