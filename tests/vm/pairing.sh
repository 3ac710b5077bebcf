# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# Tasks next to their own GPUs. Even CPUs and GPUs 0 and 1 are on socket 0, the rest on socket 1.

# Counts the tasks whose CPUs and GPUs are all on one socket.
count_local() {
	awk '/^task=/ {
		sub("cpus=", "", $2); sub("gpus=", "", $5); delete sockets
		if ($2 ~ /-/) next
		for (i = split($2, cpus, ","); i; i--) sockets[cpus[i] % 2]
		for (i = split($5, gpus, ","); i; i--) sockets[int(gpus[i] / 2)]
		if (!(0 in sockets && 1 in sockets)) n++
	} END { print n + 0 }' <<<"$1"
}

slurmctld_calls() { request_count REQUEST_JOB_INFO_SINGLE; }

# What gives a step all CPUs, however few tasks it has.
whole=--mincpus=8
! since 23.11 || whole=--exclusive

# In each of these, every task can be local.
launches=(
	'-n4 -c2 --gpus-per-task=1'
	'-n2 -c4 --gpus-per-task=2'
	'-n4 -c2 --gres=gpu:4 --gpu-bind=map_gpu:3,0,1,2'
	'-n8 --gres=gpu:4 --gpu-bind=map_gpu:0,0,1,1,2,2,3,3'
	"-n4 $whole --gpus-per-task=1"
	"-n3 $whole --gpus-per-task=1"
	'-n2 -c4 --gres=gpu:4 --gpu-bind=mask_gpu:0xc,0x3'
	'-n4 -c2 --gres=gpu:4 --gpu-bind=per_task:1'
)

# tally PLUGIN_PATTERN LAUNCH...: pinfold makes every task local, on the GPUs that stock gives it.
tally() {
	local pattern=$1 launch output stock=0 ours=0 tasks=0
	local -A gpus
	shift
	TASK_PLUGIN=${pattern/@/$STOCK}
	cluster_up
	for launch; do
		# shellcheck disable=SC2086 # a launch is several options
		output=$(run $launch probe -v)
		gpus[$launch]="$(field gpus "$output") $(field cuda "$output")"
		stock=$((stock + $(count_local "$output")))
		tasks=$((tasks + $(grep -c '^task=' <<<"$output")))
	done
	switch_to "${pattern/@/$PINFOLD}"
	for launch; do
		# shellcheck disable=SC2086
		output=$(run $launch probe -v)
		equal "$(field gpus "$output") $(field cuda "$output")" "${gpus[$launch]}"
		equal "$launch: $(count_local "$output")" "$launch: $(grep -c '^task=' <<<"$output")"
		ours=$((ours + $(count_local "$output")))
	done
	echo "# $RELEASE $pattern, $(grep -c Cores= <<<"$GRES_CONF" || true) Cores= lines: of $tasks tasks, stock has $stock local and pinfold $ours"
}

case_with_affinity() { tally @,task/affinity "${launches[@]:0:3}" "${launches[5]}"; }

case_without_affinity() { tally @ "${launches[@]:0:2}"; }

slow_table() {
	tally @,task/affinity "${launches[@]}"
	tally @ "${launches[@]}"
	GRES_CONF=$(</project/etc/gres.conf)
	tally @,task/affinity "${launches[@]}"
}

# Every task can open all four GPUs, so only its variable says which is its own.
case_allow_task_sharing() {
	local output
	since 23.11 || skip "allow-task-sharing came with Slurm 23.11.4"
	cluster_up
	output=$(run -n4 -c2 --gpus-per-task=1 --gres-flags=allow-task-sharing --accel-bind=v probe -v)
	equal "$(field cpus "$output") / $(field cuda "$output")" '0,4 2,6 1,5 3,7 / 0 1 2 3'
	equal "$(field gpus "$output")" '0,1,2,3 0,1,2,3 0,1,2,3 0,1,2,3'
	expect "$output" '^pinfold: n1: task 1: CPUs 2,6, devices /dev/gpu1, local'
	logged 'tasks moved; rank 0 on CPUs 0,4 with /dev/gpu0.*; rank 1 on CPUs 2,6 with /dev/gpu1'
}

# tests/vm/placement.sh has the options in full, on one release. This is for what each release does its own way.
case_options() {
	local output
	use_spank
	cluster_up
	output=$(run -n4 -c2 --gres=gpu:4 --gpu-bind=none --pinfold=cpu,gpu probe -v)
	equal "$(field cpus "$output") / $(field cuda "$output")" '0,4 2,6 1,5 3,7 / 0 1 2 3'
	equal "$(field gpus "$output" | cut -d' ' -f1)" 0,1,2,3
	output=$(batch -n2 --exclusive --gres=gpu:4 --pinfold=cpu,gpu 'srun --hint=nomultithread probe -v')
	equal "$(field cpus "$output") / $(field cuda "$output")" '0,2 1,3 / 0,1 2,3'
}

case_batch_job_on_the_far_socket() {
	cluster_up
	allocate -c2 --gres=gpu:2 >/dev/null
	equal "$(batch -c2 -m block:block --gres=gpu:1 probe | cut -d' ' -f2,5)" 'cpus=2,6 gpus=2'
	logged 'pinfold: job 2 step batch: far from their GPUs: ranks 0; Slurm gave the job no CPU on the socket of a GPU'
}

case_uneven_sockets() {
	local output
	NODE="$HARDWARE Gres=gpu:3" GRES_CONF=$'Name=gpu File=/dev/gpu1 Cores=0-1\nName=gpu File=/dev/gpu[2-3] Cores=2-3'
	trap make_gpus EXIT
	rm /dev/gpu0
	cluster_up
	output=$(run -n4 -c2 --gres=gpu:3 --gpu-bind=map_gpu:1,2,1,0 --cpu-bind=v probe)
	equal "$(count_local "$output")" 3
	equal "$(field cpus "$output" | tr ' ' '\n' | sort | xargs)" '0,4 1,5 2,6 3,7'
	expect "$output" "task  3  3 .* mask $(mask_of "$(field cpus "$output" | cut -d' ' -f4)") set"
	logged 'far from their GPUs: ranks [0-2];'
}

case_asks_slurmctld_once_and_only_if_it_matters() {
	local job stock='0,4 1,5 2,6 3,7' paired='0,4 2,6 1,5 3,7' launch=(-n4 -c2 --gpus-per-task=1) calls
	cluster_up
	equal "$(field cpus "$(run "${launch[@]}" --gres-flags=disable-binding probe)")" "$stock"
	settle

	job=$(allocate "${launch[@]}")
	calls=$(slurmctld_calls)
	equal "$(field cpus "$(run --jobid="$job" "${launch[@]}" --cpu-bind=mask_cpu:0x11,0x22,0x44,0x88 probe)")" "$stock"
	equal "$(field cpus "$(run --jobid="$job" "${launch[@]}" -m block:cyclic probe)")" "$stock"
	run --jobid="$job" -n4 -c2 --gres=gpu:4 --gpu-bind=map_gpu:0,2,1,3 true
	run --jobid="$job" -n4 --gres=none true
	equal "$(slurmctld_calls)" "$calls"
	for _ in 1 2; do equal "$(field cpus "$(run --jobid="$job" "${launch[@]}" probe)")" "$paired"; done
	equal "$(slurmctld_calls)" $((calls + 1))
	scancel "$job"
	equal "$(field cpus "$(batch "${launch[@]}" 'srun -c2 probe')")" "$paired"
}

case_srun_asks_once_for_all_nodes() {
	local job calls launch=(-N2 -n8 -c2 --gpus-per-task=1)
	NODES='n[1-2]'
	use_spank
	cluster_up
	job=$(allocate "${launch[@]}")
	calls=$(slurmctld_calls)
	run --jobid="$job" "${launch[@]}" --cpu-bind=none true
	equal "$(slurmctld_calls)" $((calls + 1))
	equal "$(count_local "$(run --jobid="$job" "${launch[@]}" probe)")" 8
	equal "$(slurmctld_calls)" $((calls + 2))
	scancel "$job"
	equal "$(count_local "$(run "${launch[@]}" --gres-flags=disable-binding probe)")" 4
}

case_srun_asks_only_with_gres_and_not_for_long() {
	local calls slurmctld started
	NODES='n[1-2]'
	use_spank
	cluster_up
	calls=$(slurmctld_calls)
	run -N2 true
	as alice sbatch -Q -N2 --wrap 'srun true' && settle
	equal "$(slurmctld_calls)" "$calls"
	run -N2 --gres=gpu:1 true
	as alice sbatch -Q -N2 --gres=gpu:1 --wrap 'srun true' && settle
	as alice salloc -Q -N2 --gres=gpu:1 srun true
	equal "$(slurmctld_calls)" $((calls + 3))

	# srun's prolog stops slurmctld, and only the tasks wake it. Unbounded, srun would wait for MessageTimeout.
	slurmctld=$(systemctl show -P MainPID slurmctld)
	trap 'kill -CONT $slurmctld' EXIT
	printf '#!/bin/sh\nkill -STOP %s\n' "$slurmctld" | install /dev/stdin /tmp/stall
	started=$SECONDS
	srun -N2 --gres=gpu:1 --prolog=/tmp/stall sh -c "kill -CONT $slurmctld"
	((SECONDS - started < 100)) || fail "srun waited for slurmctld"
	trap - EXIT
}

# The prolog of srun runs once the step exists, and stops slurmctld before the node asks.
case_silent_slurmctld() {
	local slurmctld
	cluster_up
	slurmctld=$(systemctl show -P MainPID slurmctld)
	trap 'kill -CONT $slurmctld' EXIT
	printf '#!/bin/sh\nkill -STOP %s; (sleep 8; kill -CONT %s) >/dev/null 2>&1 &\n' "$slurmctld" "$slurmctld" >/tmp/stall
	chmod 755 /tmp/stall
	equal "$(field cpus "$(srun --prolog=/tmp/stall -n4 -c2 --gpus-per-task=1 probe 2>&1)")" '0,4 1,5 2,6 3,7'
	logged 'did not give the job.s --gres-flags in time'
	trap - EXIT
}
