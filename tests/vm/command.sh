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

is_drained_for() { [[ $(sinfo -ho '%t %200E') == drain\ $1* ]]; }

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

case_health_check() {
	local plugin
	plugin=$(dpkg -L pinfold | grep task_cgroup_pinfold.so)
	cluster_up
	/usr/share/pinfold/healthcheck
	equal "$(node_state)" idle

	# A warning that the first release did not have.
	sed -i 's/^NodeName=.*/& MemSpecLimit=900/' /etc/slurm/slurm.conf
	equal "$(findings check --drain) $(node_state)" 'bad-reservation idle'
	write_conf

	sed -i /ConstrainDevices/d /etc/slurm/cgroup.conf
	equal "$(findings check --drain) $(jq .drained /tmp/result)" 'devices-unfenced true'
	expect "$(sinfo -ho '%t %100E')" '^drain pinfold: ConstrainDevices is off'
	scontrol update NodeName=n1 State=DRAIN Reason=mine
	equal "$(findings check --drain) $(jq .drained /tmp/result)" 'devices-unfenced false'
	write_conf
	equal "$(findings check --drain) $(sinfo -ho '%t %E')" 'none drain mine'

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
	equal "$(findings check)" none
	# slurmd -G exits 0 whatever it makes of the lines, so its report is read.
	equal "$(slurmd_accepts 2>&1 | grep -oP 'File=\S+ Cores=\S+' | xargs)" 'File=/dev/gpu[0-1] Cores=0-1 File=/dev/gpu[2-3] Cores=2-3'
}

case_node_health() {
	trap 'plain_gpus; make_gpus; systemctl set-property --runtime system.slice AllowedCPUs=0-7' EXIT
	disguise_gpus
	TASK_PLUGIN=$STOCK,task/affinity
	cluster_up
	equal "$(findings check --node-faults)" none

	# Nothing that a user can do to a device file is a finding, nor is a file made anew as it was.
	as alice touch /dev/gpu0
	make_gpus
	equal "$(findings check --node-faults) $(node_state)" 'none idle'

	# Mistakes in the config, which would be the same on every node.
	sed -i 's/RealMemory=800/RealMemory=80000/' /etc/slurm/slurm.conf
	sed -i 's/0-3/0-4/' /etc/slurm/gres.conf
	for _ in 1 2; do
		equal "$(findings check --node-faults) $(node_state)" 'file-no-device gres-count memory-too-high idle'
	done
	write_conf
	equal "$(findings check --node-faults)" none

	rm /dev/gpu3
	equal "$(findings check --node-faults --ignore file-no-device,gpu-unlisted) $(node_state)" 'none idle'
	expect "$(findings check --node-faults --resume)" file-no-device
	expect "$(sinfo -hR)" '^file-no-device: '
	expect "$(findings check --node-faults --resume) $(node_state)" 'file-no-device.* drain'
	make_gpus
	equal "$(findings check --node-faults) $(node_state)" 'none drain'
	equal "$(findings check --node-faults --resume) $(jq .resumed /tmp/result)" 'none true'
	await node_is idle # a resumed node counts as silent until it has answered

	mv /dev/gpu0 /dev/spare && mv /dev/gpu1 /dev/gpu0 && mv /dev/spare /dev/gpu1
	equal "$(findings check --node-faults)" file-remade
	is_drained_for file-remade:
	scontrol update NodeName=n1 Reason=mine
	make_gpus
	equal "$(findings check --node-faults --resume) $(sinfo -ho '%t %E')" 'none drain mine'
	scontrol update NodeName=n1 State=RESUME

	[ "$CGROUP" = v2 ] || return 0
	systemctl set-property --runtime system.slice AllowedCPUs=1-7
	equal "$(findings check)" none
	systemctl set-property --runtime system.slice AllowedCPUs=1-3,5-7
	equal "$(findings check --node-faults)" cpus-withheld
	is_drained_for 'cpus-withheld: cgroup /sys/fs/cgroup/system.slice withholds kernel CPUs 0,4'
}

# start_own_slurmd OPTION...
start_own_slurmd() {
	systemd-run -q --collect --unit=own-slurmd -p Delegate=yes -p KillMode=process -p LimitNOFILE=1024 slurmd -D "$@"
	await listening 6818
}

case_dynamic_nodes() {
	local conf=/etc/slurm/slurm.conf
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
