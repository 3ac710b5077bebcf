# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jq are in single quotes
# AutoDetect, with Slurm's own plugins on made-up drivers. Each GPU's file, its address on the bus and its index in
# Slurm follow three different orders, as far as the plugin allows.
# shellcheck source=tests/vm/audited.bash
. /project/tests/vm/audited.bash
# shellcheck source=tests/lab/guest/drivers.sh
. /lab/guest/drivers.sh

declare -A socket_of # by file
plugins=/usr/lib/x86_64-linux-gnu/slurm-wlm
[ ! -L /lab/slurm ] || plugins=/lab/slurm/lib/slurm

made_up_node() {
	trap 'cluster_down; uncover_drivers' EXIT
	cover_drivers
	GRES_CONF=AutoDetect=$1
}

needs_plugin() { [ -f "$plugins/gpu_$1.so" ] || skip "this Slurm has no $1 plugin"; }

amd_node() {
	needs_plugin rsmi
	cp /lab/librocm_smi64.so /usr/lib/
	made_up_node rsmi
}

# Four tasks get a GPU each, and each runs beside its own. audit sees what they see.
holds_fences_and_pairing() {
	local line cpus file
	start_step 4 -n4 -c2 --gpus-per-task=1 opened
	while read -r line; do
		cpus=$(field cpus "$line") file=$(field gpus "$line")
		equal "$file on socket $((${cpus%%,*} % 2))" "$file on socket ${socket_of[$file]:-none}"
	done </tmp/step.out
	is_silent findings pinfold audit
	equal "$(result '.jobs[0].steps[0].tasks | sort_by(.rank) | map(.devices | join(",")) | join(" ")')" "$(field gpus "$(</tmp/step.out)")"
	end_jobs
}

# map has every file, beside the cores of its socket, and check is clean.
holds_map_and_check() {
	local file expected=''
	for file in $(tr , '\n' <<<"${!socket_of[*]}" | xargs -n1 | sort -u); do expected+="$file "; done
	pinfold map --json >/tmp/result
	equal "$(result '[.devices[].file] | unique | join(" ")') " "$expected"
	for file in "${!socket_of[@]}"; do
		equal "$file $(result --arg file "${file##*,}" '.devices[] | select(.file == $file) | .cores')" \
			"$file $((socket_of[$file] * 2))-$((socket_of[$file] * 2 + 1))"
	done
	is_silent findings pinfold check
}

# holds_audit GRES: a job with one GPU, under pinfold and then beside task/cgroup, and then one without a fence.
holds_audit() {
	local fenced
	start_step 1 -n1 -c2 --gres="$1" --gres-flags=enforce-binding opened
	is_silent findings pinfold audit
	equal "$(result '.jobs[0].allocated.devices | join(",")')" "$(field gpus "$(</tmp/step.out)")"
	equal "$(findings as alice pinfold audit) $(result '.jobs[0].steps[0].tasks[0].place')" ' local'
	fenced=$(result '.jobs[0].job')

	switch_to "$STOCK,task/affinity"
	holds_map_and_check
	is_silent findings pinfold audit
	equal "$(result '.jobs[0].allocated | [.gpus, .devices]')" '[1,null]'
	expect "$(result '.not_checked[]')" 'only counted'

	CGROUP_CONF=${CGROUP_CONF/ConstrainDevices=yes/ConstrainDevices=no}
	switch_to "$STOCK,task/affinity"
	start_step 2 -n1 -c2 --gres="$1" true
	equal "$(findings pinfold audit)" devices-wider
	expect "$(result '.findings[].text')" "can open ${#socket_of[@]} GPUs .*, and its job was given 1$"
	switch_to "$PINFOLD,task/affinity"
	equal "$(findings pinfold audit) $(result "[.findings[].job == $fenced]")" 'devices-wider [false]'
	expect "$(result '.findings[].text')" 'which its job was not given$'
	end_jobs
}

# Slurm's order is that of the files.
four_nvidia_gpus() {
	needs_plugin nvidia
	made_up_node nvidia
	add_nvidia 0000:18:00.0 0 2
	add_nvidia 0000:2a:00.0 0 1
	add_nvidia 0000:98:00.0 1 3
	add_nvidia 0000:ab:00.0 1 0
	socket_of=([/dev/nvidia2]=0 [/dev/nvidia1]=0 [/dev/nvidia3]=1 [/dev/nvidia0]=1)
}

case_nvidia() {
	four_nvidia_gpus
	cluster_up
	holds_fences_and_pairing
	holds_map_and_check
	rm -rf /tmp/capture
	pinfold capture /tmp/capture >/dev/null
	equal "$(pinfold map --from /tmp/capture && pinfold check --from /tmp/capture --json)" "$(pinfold map && pinfold check --json)"

	remove_nvidia 0000:98:00.0 3
	expect "$(findings pinfold check)" gpu-missing
	switch_to "$STOCK,task/affinity"
	expect "$(findings pinfold check)" gpu-missing
}

# Two MI300, each split in two. Slurm's order is the library's.
two_split_amd_gpus() {
	add_amd c1 1 1 129
	add_amd 21 0 0 136
	add_amd c1 1 0 128
	add_amd 21 0 1 137
	socket_of=([/dev/dri/renderD128]=1 [/dev/dri/renderD129]=1 [/dev/dri/renderD136]=0 [/dev/dri/renderD137]=0)
}

case_amd_partitions() {
	amd_node
	two_split_amd_gpus
	cluster_up
	holds_fences_and_pairing
	holds_map_and_check
	holds_audit gpu:1
}

slow_nvidia_beside_stock() {
	four_nvidia_gpus
	cluster_up
	holds_audit gpu:1
}

slow_shards() {
	amd_node
	two_split_amd_gpus
	GRES_TYPES=gpu,shard NODE="$HARDWARE Gres=gpu:4,shard:8"
	cluster_up
	holds_map_and_check
	holds_audit shard:1
}

# Debian has no nvml plugin. Slurm takes the GPUs of fake_gpus.conf in its place, and they are as nvml lists MIG.
slow_mig() {
	local gpu minor socket instance files links=('-1,0,0,0' '0,-1,0,0' '0,0,-1,0' '0,0,0,-1') at=0
	made_up_node nvml
	trap 'cluster_down; uncover_drivers; rm /etc/slurm/fake_gpus.conf "$plugins/gpu_nvml.so"' EXIT
	touch "$plugins/gpu_nvml.so" # for check to see; without NVIDIA's library, Slurm never loads it
	add_nvidia 0000:18:00.0 0 1
	add_nvidia 0000:98:00.0 1 0
	for gpu in '1 0 2' '1 0 1' '0 1 1' '0 1 2'; do
		read -r minor socket instance <<<"$gpu"
		files=$(add_mig_instance "$minor" "$instance")
		socket_of[$files]=$socket
		echo "a100_3g.20gb|8|$((socket * 2))-$((socket * 2 + 1))|${links[at++]}|$files"
	done >/etc/slurm/fake_gpus.conf
	cluster_up
	holds_fences_and_pairing
	holds_map_and_check

	# Slurm lists a GPU's file only under its first instance, and lets the jobs of all instances open it.
	for at in 1 2 3 4; do start_batch $at -c2 --gres=gpu:1 --gres-flags=enforce-binding 'exec doze 3000' >/dev/null; done
	is_silent findings pinfold audit
	equal "$(result '.jobs[].allocated.devices | join(",")' | sort)" "$(printf '%s\n' "${!socket_of[@]}" | sort)"
	equal "$(pinfold metrics | grep -c '^pinfold_gpu_jobs.* 1$')" 4
	switch_to "$STOCK,task/affinity"
	equal "$(findings pinfold audit) $(pinfold metrics | grep -c '^pinfold_gpu_jobs.* 1$')" ' 4'
	end_jobs
	switch_to "$PINFOLD,task/affinity"
	holds_audit gpu:1
}

# A job computes through the render nodes, which such a gres.conf leaves open.
slow_card_files_alone() {
	made_up_node off
	two_split_amd_gpus
	for minor in 0 1 8 9; do mknod -m 666 /dev/dri/card$minor c 226 $minor; done
	GRES_CONF=$'Name=gpu File=/dev/dri/card[8-9] Cores=0-1\nName=gpu File=/dev/dri/card[0-1] Cores=2-3'
	cluster_up
	equal "$(findings pinfold check)" gpu-unlisted
	start_step 1 -n1 -c2 opened
	equal "$(findings pinfold audit)" devices-wider
	equal "$(result '.findings[].text | [scan("renderD[0-9]+")] | sort | map("/dev/dri/" + .) | join(",")')" "$(field gpus "$(</tmp/step.out)")"
	end_jobs

	GRES_CONF=$'Name=gpu File=/dev/dri/renderD[136-137] Cores=0-1\nName=gpu File=/dev/dri/renderD[128-129] Cores=2-3'
	write_conf
	holds_map_and_check
}

# From 23.11 a slurmd that reconfigures executes itself anew, perhaps under the same pid.
slow_list_goes_stale_at_reconfigure() {
	since 23.11 || skip "slurmd keeps its task plugins"
	amd_node
	two_split_amd_gpus
	cluster_up
	start_step 1 -n1 -c2 --gres=gpu:1 true
	scontrol reconfigure
	await knows_order true
	TASK_PLUGIN=$STOCK,task/affinity
	write_conf
	scontrol reconfigure
	await knows_order false
}

knows_order() {
	pinfold audit --json >/tmp/result || true
	[ "$(result '.jobs[0].allocated | select(.gpus == 1) | .devices != null')" = "$1" ]
}
