# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# The health check on a live node: what drains it, what must not, and what resumes it.

# shellcheck source=tests/vm/audited.bash
. /project/tests/vm/audited.bash
# shellcheck source=tests/lab/manual.sh
. /project/tests/lab/manual.sh

# health [OPTION...]: runs the check, and prints its findings and what it did, as in "file-no-device: drained".
health() {
	local codes
	codes=$(findings "${program:-/usr/share/pinfold/node-health}" "$@")
	echo "${codes:-none}: $(result 'if .drained then "drained" elif .resumed then "resumed" else "unchanged" end')"
}

reason() { sinfo -ho %200E | xargs -0 | sed 's/ *$//'; }
in_service() { expect "$(node_state)" '^(idle|mix|alloc|comp)'; }

resumes() {
	equal "$(health --resume)" 'none: resumed'
	await node_is idle # a resumed node counts as silent until it has answered
}

mount_scratch() { mkdir -p /scratch && mount -t tmpfs -o size=128M,mode=1777 scratch /scratch; }

restore_node() {
	set_online 1 7
	plain_gpus
	make_gpus
	umount -q /scratch || true
	[ "$CGROUP" = v1 ] || systemctl set-property --runtime system.slice AllowedCPUs=0-7
}

# A node on which every check can run, and has passed once.
healthy_node() {
	trap restore_node EXIT
	disguise_gpus
	mount_scratch
	NODE+=' TmpDisk=100' SLURM_EXTRA+=$'\nTmpFS=/scratch'
	cluster_up
	equal "$(health) $(result .not_checked)" 'none: unchanged []'
}

end_sleepers() {
	ps -C doze -o pid= | xargs -r kill -KILL || true
	await sleeping 0
}

case_no_user_leaves_a_process_that_drains() {
	local script
	healthy_node
	trap 'end_sleepers; restore_node' EXIT
	printf '#!/bin/sh\nsetsid doze 3000 </dev/null >/dev/null 2>&1 &\nuntil grep -qx doze /proc/$!/comm; do :; done\n' >/tmp/epilog
	chmod 755 /tmp/epilog
	run --task-epilog=/tmp/epilog true &
	# From 26.05 slurmstepd waits for what an epilog has left, under task/cgroup too.
	if since 26.05; then
		await sleeping 1
		equal "$(health)" 'none: unchanged'
		end_sleepers
	fi
	wait $!
	run /tmp/epilog
	settle
	[ "$CGROUP" = v2 ] || expect "$(findings pinfold audit)" leftover-processes
	equal "$(health)" 'none: unchanged'
	end_sleepers

	# The job hides a process in a cgroup of its own making, below its step's and then beside it.
	script='group=$(sed -n "s|^[0-9]*:freezer:|/sys/fs/cgroup/freezer|p" /proc/self/cgroup)
		group=${group:-/sys/fs/cgroup$(sed -n s/^0:://p /proc/self/cgroup)}
		for own in "$group/own" "${group%/step_*}/step_99"; do
			setsid doze 3000 </dev/null >/dev/null 2>&1 &
			mkdir "$own" && echo $! >"$own/cgroup.procs" && echo hidden
		done; true'
	if [ "$CGROUP" = v1 ]; then
		expect "$(run sh -c "$script")" ^hidden
		await no_jobs
		expect "$(findings pinfold audit)" leftover-processes
	else
		succeeds_without hidden run sh -c "$script"
		settle
	fi
	equal "$(health)" 'none: unchanged'
	in_service
}

case_no_user_causes_another_fault() {
	healthy_node
	trap 'restore_node; rm -rf /tmp/own' EXIT
	# All the disk and all the job's memory, and each write that would be a fault if the kernel took it.
	run sh -c 'exec dd if=/dev/zero of=/dev/null bs=300M count=1' || true
	as alice sh -c 'cat /dev/zero >/scratch/full' 2>/dev/null || true
	equal "$(stat -fc %a /scratch)" 0
	start_step 1 --gres=gpu:4 'touch /dev/gpu0; rm -f /dev/gpu1; ln -sf /dev/null /dev/gpu2; umount /scratch
		echo 0 >/sys/devices/system/cpu/cpu7/online; echo off >/sys/devices/system/cpu/smt/control
		for file in /sys/fs/cgroup/system.slice/cpuset.cpus /sys/fs/cgroup/cpuset/slurm_n1/cpuset.cpus; do echo 0 >$file; done
		echo -memory >/sys/fs/cgroup/cgroup.subtree_control; kill -KILL $PPID
		echo >/etc/slurm/pinfold.ignore; echo >>/var/lib/slurm/slurmd/n1/pinfold-n1.notes; true'
	equal "$(health)" 'none: unchanged'
	end_jobs

	# A user's own run, with a config under which the node has a fault.
	as alice sh -c 'cp -r /etc/slurm /tmp/own && cd /tmp/own && mkdir spool && ln -s /scratch disk &&
		sed -i "s|^SlurmdSpoolDir=.*|SlurmdSpoolDir=$PWD/spool|; s|^TmpFS=.*|TmpFS=$PWD/disk|" slurm.conf'
	as alice /usr/share/pinfold/node-health --conf /tmp/own/slurm.conf
	as alice ln -sfn /proc /tmp/own/disk
	expect "$(as alice /usr/share/pinfold/node-health --conf /tmp/own/slurm.conf 2>&1 || true)" 'did not accept the request to drain'
	equal "$(health) $(node_state)" 'none: unchanged idle'
}

case_no_edit_of_a_shared_file_drains() {
	local code file edit program
	healthy_node
	while read -r code file edit; do
		write_conf
		equal "$(health)" 'none: unchanged'
		sed -i "$edit" "/etc/slurm/$file"
		for program in /usr/share/pinfold/{node-health,healthcheck}; do
			expect "$edit: $(health)" "$code.*: unchanged$"
		done
	done <<'EDITS'
tmpdisk-too-high slurm.conf s|^TmpFS=.*|TmpFS=/proc|
memory-too-high slurm.conf s/RealMemory=800/RealMemory=80000/
smt-off|wrong-geometry slurm.conf s/CoresPerSocket=2/CoresPerSocket=3/
file-no-device gres.conf s/0-3/0-4/
file-no-gpu gres.conf s|gpu\[0-3\]|tty[0-3]|
gpu-unlisted gres.conf s/0-3/0-2/
gpu-missing gres.conf cAutoDetect=nvml
devices-unfenced cgroup.conf /ConstrainDevices/d
EDITS
	equal "$(findings pinfold check --drain) $(node_state)" 'devices-unfenced idle'
	write_conf
	expect "$(run --gres=gpu:1 probe)" '^task=0 '
}

case_a_fault_drains_until_it_is_gone() {
	local program=/usr/share/pinfold/healthcheck
	TASK_PLUGIN=$STOCK,task/affinity
	healthy_node
	make_gpus # a file made anew as it was is no fault
	equal "$(health)" 'none: unchanged'

	rm /dev/gpu3
	equal "$(health --ignore file-no-device)" 'none: unchanged'
	equal "$(health --resume)" 'file-no-device: drained'
	expect "$(reason)" '^file-no-device: /dev/gpu3 '
	equal "$(health --resume)" 'file-no-device: unchanged'
	make_gpus
	equal "$(health) $(node_state)" 'none: unchanged drain'
	resumes

	mount -o remount,size=64M /scratch
	equal "$(health)" 'tmpdisk-too-high: drained'
	umount /scratch && rmdir /scratch
	equal "$(health --resume) $(result .not_checked)" 'none: unchanged ["TmpDisk"]'
	mount_scratch
	resumes

	mv /dev/gpu0 /dev/spare && mv /dev/gpu1 /dev/gpu0 && mv /dev/spare /dev/gpu1
	equal "$(health)" 'file-remade: drained'
	scontrol update NodeName=n1 Reason=mine
	make_gpus
	equal "$(health --resume) $(reason)" 'none: unchanged mine'
	scontrol update NodeName=n1 State=RESUME

	if [ "$CGROUP" = v2 ]; then
		systemctl set-property --runtime system.slice AllowedCPUs=1-7
		equal "$(health)" 'none: unchanged'
		systemctl set-property --runtime system.slice AllowedCPUs=1-3,5-7
		equal "$(health)" 'cpus-withheld: drained'
		expect "$(reason)" '^cpus-withheld: cgroup /sys/fs/cgroup/system.slice withholds kernel CPUs 0,4'
		systemctl set-property --runtime system.slice AllowedCPUs=0-7
		resumes
	fi
	set_online 0 7
	equal "$(health)" 'cpus-offline: drained'
}

case_a_killed_slurmstepd_drains_on_v2() {
	local stepd
	healthy_node
	trap 'end_sleepers; restore_node' EXIT
	start_step 1 true
	stepd=$(ps -C doze -o ppid=)
	kill -KILL "${stepd// /}" $!
	expect "$(findings pinfold audit)" leftover-processes
	[ "$CGROUP" = v2 ] || { equal "$(health)" 'none: unchanged' && return; }
	equal "$(health)" 'leftover-processes: drained'
	end_sleepers
	equal "$(health --resume)" 'none: resumed'
}

case_says_why_it_does_not_drain() {
	local said
	healthy_node
	echo MaxRAMPercent=99 >>/etc/slurm/cgroup.conf
	rm /dev/gpu3
	said=$(/usr/share/pinfold/node-health || true)
	expect "$said" '^not drained for file-no-device: no earlier run passed this check under the present config'
	expect "$said" 'fix: .*driver'
	refute "$said" 'gpu-unlisted'
	in_service
}

case_keeps_the_reason_of_a_reboot() {
	SLURM_EXTRA=RebootProgram=/bin/true
	healthy_node
	start_batch 1 'doze 3000' # so that the reboot waits
	scontrol reboot reason=kernel n1
	rm /dev/gpu3
	equal "$(health) $(reason)" 'file-no-device: drained kernel'
	make_gpus
	equal "$(health --resume) $(reason)" 'none: unchanged kernel'
	scontrol cancel_reboot n1
}

# An upgrade drops the notes, as does a boot without the spool. The reasons are those that release 0.1.0 gives.
case_a_fault_outlasts_the_notes() {
	local old_reason='file-no-device: /dev/gpu3 is missing or no device, so nothing fences the device that was meant'
	local text='file-no-device: /dev/gpu3 is missing or is not a device, so nothing fences the device that was meant'
	healthy_node
	rm /dev/gpu3 /var/lib/slurm/slurmd/n1/pinfold-n1.notes
	scontrol update NodeName=n1 State=DRAIN Reason="$old_reason (pinfold node-health)"
	for _ in 1 2; do equal "$(health --resume)" 'file-no-device: unchanged'; done
	scontrol update NodeName=n1 Reason="NHC: $old_reason"
	for _ in 1 2; do equal "$(pinfold check --node-faults --no-drain 2>/dev/null || echo "status $?")" "$text"$'\nstatus 1'; done
	make_gpus
	pinfold check --node-faults --no-drain
}

# Needs NHC on the node, as from `tests/lab/vm -o DIR` with its files below DIR.
slow_under_nhc() {
	[ -x /usr/sbin/nhc ] || skip 'this node has no NHC'
	SLURM_EXTRA=HealthCheckProgram=/usr/sbin/nhc
	echo '* || export NHC_RM=slurm TIMEOUT=120' >/etc/nhc/nhc.conf
	bash -e <(block health.md nhc)
	healthy_node
	sed -i 's/RealMemory=800/RealMemory=80000/' /etc/slurm/slurm.conf
	nhc
	write_conf
	nhc
	equal "$(node_state)" idle

	rm /dev/gpu3
	if nhc; then fail 'NHC passed without the GPU'; fi
	expect "$(reason)" '^NHC: file-no-device: /dev/gpu3 is missing'
	rm /var/lib/slurm/slurmd/n1/pinfold-n1.notes
	if nhc; then fail 'NHC passed without the notes'; fi
	echo no-such-code >/etc/slurm/pinfold.ignore
	nhc
	rm /etc/slurm/pinfold.ignore
	equal "$(node_state)" drain
	make_gpus
	nhc
	await node_is idle
}
