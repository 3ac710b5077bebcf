# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# A slurmd that lacks a controller, has a plugin of another build, or runs in a container.

# cpuset_controller +|-
cpuset_controller() {
	local order=() file
	if [ "$CGROUP" = v1 ]; then
		[ "$1" = - ] || mountpoint -q /sys/fs/cgroup/cpuset || mount -t cgroup -o cpuset cgroup /sys/fs/cgroup/cpuset
		[ "$1" = + ] || umount /sys/fs/cgroup/cpuset
		return
	fi
	[ "$1" = + ] || order=(-depth)
	find /sys/fs/cgroup/system.slice "${order[@]}" -type d | while read -r file; do
		[ "$1" = - ] || [[ $file == *.slice || $file == *.scope ]] || continue
		echo "$1cpuset" >"$file/cgroup.subtree_control"
	done
}

case_missing_controller() {
	cluster_up
	sed -i /CgroupAutomount/d /etc/slurm/cgroup.conf
	[ "$CGROUP" = v2 ] || restart_slurmd
	trap 'cpuset_controller +' EXIT
	cpuset_controller -
	expect "$(pinfold check || true)" 'cgroup.conf:1: error: the cpuset cgroup controller does not reach'
	expect "$(batch probe)" 'step refused: the cpuset cgroup controller is not available'
	equal "$(last_job_state)" FAILED
	expect "$(sinfo -ho '%t %200E')" '^drain pinfold: the cpuset cgroup controller is not available'
	cpuset_controller +
	scontrol update NodeName=n1 State=RESUME
	equal "$(field cpus "$(run -c2 probe)")" 0,4
	pinfold check
}

case_headers_of_another_build() {
	local plugin output
	plugin=$(dpkg -L pinfold | grep task_cgroup_pinfold.so)
	cluster_up
	mv "$plugin" /tmp/right.so
	# shellcheck disable=SC2064 # the variable is gone by then
	trap "install /tmp/right.so $plugin" EXIT
	install /lab/stepd_step_rec_t.so "$plugin"
	output=$(run probe || true) # 22.05's srun exits 0 when a root hook fails
	refute "$output" '^task='
	logged "Slurm's step record has [0-9]+ bytes.*rebuild pinfold"
	expect "$(sinfo -ho '%t %200E')" '^dr[a-z]+ pinfold: built with the headers of another Slurm'
	settle
	install /lab/slurmd_conf_t.so "$plugin"
	systemctl restart slurmd || true
	await grep -q "Slurm's config record has [0-9]* bytes.*rebuild pinfold" "$LOG"
	await systemctl -q is-failed slurmd
}

# Starts slurmd as a container runtime would, with the cgroup /box mounted in place of the root.
slurmd_in_a_box() {
	local mount mounts=(/sys/fs/cgroup) own=slurmd-${TASK_PLUGIN#*/} # a used one takes no process again
	[ "$CGROUP" = v2 ] || mounts=(/sys/fs/cgroup/{cpuset,memory,devices,freezer})
	for mount in "${mounts[@]}"; do
		mkdir -p "$mount/box/$own"
		if [ "$CGROUP" = v2 ]; then
			echo '+cpuset +cpu +memory' | tee "$mount"/{,box/}cgroup.subtree_control >/dev/null
		elif [[ $mount == */cpuset ]]; then
			tee "$mount"/box/{,"$own"/}cpuset.cpus <"$mount/cpuset.cpus" >/dev/null
			tee "$mount"/box/{,"$own"/}cpuset.mems <"$mount/cpuset.mems" >/dev/null
		fi
	done
	unshare --mount sh -ec 'for mount; do echo $$ >"$mount/box/$0/cgroup.procs"
			mount --bind "$mount/box" /mnt; umount -l "$mount"; mount --move /mnt "$mount"; done
		ulimit -n 1024; exec slurmd' "$own" "${mounts[@]}"
	await listening 6818
}

stop_slurmd_in_a_box() {
	listening 6818 || return 0
	settle
	kill "$(</run/slurmd-n1.pid)"
	await eval '! listening 6818'
}

case_slurmd_in_a_container() {
	local output
	[ "$CGROUP" = v1 ] || since 24.11 || skip "this release's cgroup/v2 does not start there"
	[ "$CGROUP" = v1 ] || CGROUP_CONF+=$'\nIgnoreSystemd=yes'
	cluster_up
	systemctl stop slurmd
	trap stop_slurmd_in_a_box EXIT
	for TASK_PLUGIN in "$STOCK" "$PINFOLD"; do
		write_conf
		slurmd_in_a_box
		output=$(run -c2 --gres=gpu:1 sh -c 'probe; cat /proc/self/cgroup')
		expect "$output" ':/box/.*/step_0'
		equal "$TASK_PLUGIN $(field cpus "$output") $(field gpus "$output")" "$TASK_PLUGIN 0,4 0"
		stop_slurmd_in_a_box
	done
}
