# shellcheck shell=bash
# shellcheck disable=SC2034 # cluster.sh reads the settings
# The manual, run as it is written.

# shellcheck source=tests/lab/manual.sh
. /project/tests/lab/manual.sh

# As a user, on a cluster that does not have pinfold, and which it must leave as it is.
case_try_it() {
	local before
	trap 'dpkg -i /lab/pinfold.deb >/dev/null; plain_gpus; rm -rf /home/alice/*' EXIT
	disguise_gpus
	GRES_CONF=$(</project/etc/gres.conf) TASK_PLUGIN=$STOCK,task/affinity MEMORY=1900
	CGROUP_CONF=$'ConstrainCores=yes\nConstrainRAMSpace=yes'
	! since 24.05 || SELECT+=,ENFORCE_BINDING_GRES
	SLURM_EXTRA='PartitionName=DEFAULT MaxCPUsPerNode=8' # or check would advise RestrictedCoresPerGPU
	cluster_up
	install -D -o alice /usr/bin/pinfold /home/alice/build/pinfold
	dpkg -r pinfold >/dev/null
	before=$(cat /etc/slurm/*.conf)
	cd /home/alice || return
	export -f block transcript steady
	as alice bash -c 'transcript README.md try && transcript try.md cluster'
	equal "$(cat /etc/slurm/*.conf; find /var/lib/slurm -name 'pinfold*')" "$before"
	equal "$(node_state)" idle
}

case_switch_and_roll_back() {
	local running queued
	dpkg -r pinfold >/dev/null
	trap 'dpkg -i /lab/pinfold.deb >/dev/null' EXIT
	GRES_CONF=$(</project/etc/gres.conf) TASK_PLUGIN=$STOCK,task/affinity
	cluster_up
	cp -a /etc/slurm /tmp/before
	(cd /lab && cp pinfold.deb pinfold_lab.deb && bash -e <(block install.md package))
	diff -r /etc/slurm /tmp/before

	bash -e <(block install.md switch)
	await grep -q 'pinfold: cores enforced' "$LOG"
	bash -e <(block install.md spank | grep plugstack)
	# shellcheck disable=SC2317 # the manual calls it
	srun() { setpriv --reuid=alice --regid=alice --init-groups srun "$@"; }
	export -f srun
	transcript install.md verify
	transcript numbering.md map
	transcript gres-binding.md paired
	transcript monitor.md after-the-job
	expect "$(pinfold status)" 'restart: +may be needed for plugstack.conf'
	restart_slurmd
	expect "$(bash -e <(block upgrade.md afterwards))" 'restart: +not needed'
	# shellcheck source=/dev/null
	. /usr/share/bash-completion/completions/pinfold
	COMP_WORDS=(pinfold map --g) COMP_CWORD=2
	_pinfold pinfold
	equal "${COMPREPLY[*]}" --gres

	settle
	bash -e <(block install.md settings)
	await eval 'pinfold status | grep -q "default=cpu,mem.*choose-cores=socket"'

	systemctl -q enable pinfold-metrics.timer
	echo HealthCheckProgram=/usr/share/pinfold/healthcheck >>/etc/slurm/slurm.conf
	running=$(as alice sbatch --parsable -o /tmp/running --wrap 'until [ -e /tmp/rolled-back ]; do sleep 1; done; srun --pinfold=cpu probe')
	queued=$(as alice sbatch --parsable -o /tmp/queued --hold --pinfold=cpu --wrap 'srun probe')
	await test -e /tmp/running
	bash -e <(block install.md roll-back) 2>/tmp/said
	await listening 6818
	touch /tmp/rolled-back
	scontrol release "$queued"
	await job_ended "$running,$queued"
	equal "$(cat /tmp/running /tmp/queued | grep -c '^task=0')" 2
	succeeds_without pinfold cat /tmp/running /tmp/queued
	bash -e <(block install.md remove) 2>>/tmp/said
	succeeds_without pinfold grep -hv '^#\|^Removed' /tmp/said /etc/slurm/*.conf
	succeeds_without pinfold find /etc/systemd
	equal "$(field gpus "$(run --gres=gpu:1 probe)")" 0
	logged 'task/cgroup: _memcg_initialize'
	rm -r /tmp/before
}

case_spank_plugin_alone() {
	trap 'dpkg -i /lab/pinfold.deb >/dev/null 2>&1' EXIT
	GRES_CONF=$(</project/etc/gres.conf) TASK_PLUGIN=$STOCK,task/affinity
	cluster_up
	dpkg -r pinfold >/dev/null
	(cd /lab && cp pinfold-spank.deb pinfold-spank_lab.deb && cp pinfold-command.deb pinfold-command_lab.deb && bash -e <(block install.md spank))
	await listening 6818
	equal "$(field cpus "$(run -n4 -c2 --gres=gpu:4 --pinfold=cpu probe)")" '0,4 2,6 1,5 3,7'
	expect "$(pinfold status)" 'SPANK plugin: +places tasks'
	sed -i 's/^include.*/optional spank_pinfold.so default=all follow-workers=on warn-remote=on/' /etc/slurm/plugstack.conf
	succeeds_without 'plugstack|warning|error' pinfold check
	equal "$(as alice env LD_DEBUG=files srun --pinfold=cpu /bin/true 2>&1 | grep -o '[a-z_]*pinfold[a-z_]*\.so' | sort -u)" spank_pinfold.so
}

case_removal_warns() {
	trap 'dpkg -i /lab/pinfold.deb >/dev/null' EXIT
	cluster_down
	write_conf
	succeeds_without warning dpkg -i /lab/pinfold.deb
	expect "$(dpkg -r pinfold 2>&1)" '^/etc/slurm/slurm.conf:[0-9]+:TaskPlugin=task/cgroup_pinfold'
	[ ! -e /usr/bin/pinfold ] || fail "the warning stopped the removal"
}

case_packages_for_other_hosts() {
	trap 'dpkg -i /lab/pinfold.deb >/dev/null 2>&1' EXIT
	succeeds_without 'slurmd|cgroup|stdc' dpkg-deb -f /lab/pinfold-spank.deb Depends
	succeeds_without 'slurmd|slurm-client' dpkg-deb -f /lab/pinfold-command.deb Depends
	succeeds_without ' \./etc' dpkg-deb -c /lab/pinfold.deb
	equal "$(dpkg-deb -c /lab/pinfold-spank.deb | grep -oE '[a-z_]+\.so$|bin/.+' | LC_ALL=C sort | xargs)" "$(echo spank_pinfold{,_slurmd,_stepd}.so)"
	equal "$(dpkg-deb -c /lab/pinfold-command.deb | grep -oE '[a-z_]+\.so$|bin/.+')" bin/pinfold

	cluster_down
	write_conf
	dpkg -r pinfold >/dev/null 2>&1
	dpkg -i /lab/pinfold-spank.deb /lab/pinfold-command.deb >/dev/null
	equal "$(pinfold map --cores 0)" 0,4
	# A host that becomes a node takes the whole package in their place.
	dpkg -i /lab/pinfold.deb >/dev/null
	equal "$(dpkg -l 'pinfold*' | awk '$1 == "ii" { print $2 }')" pinfold
}

# slurmctld serves the config, and the node has none of its own.
case_configless() {
	trap 'systemctl stop configless slurmctld; rm -rf /run/slurm/conf' EXIT
	SLURM_EXTRA=SlurmctldParameters=enable_configless
	cluster_up
	systemctl stop slurmd
	rm /etc/slurm/*.conf
	systemd-run -q --collect --unit=configless -p Delegate=yes -p LimitNOFILE=1024 slurmd -D --conf-server n1
	await listening 6818
	equal "$(field gpus "$(run --gres=gpu:1 probe)")" 0
	equal "$(pinfold check | tail -n 1)" 'n1: 0 finding(s)'
	expect "$(pinfold status)" 'restart: +not needed$'
	settle
}
