# shellcheck shell=bash
# shellcheck disable=SC2034 # cluster.sh reads the settings
# The differential suite tries chosen cases. This one draws a config and a job at random, and wants the
# same from task/cgroup and from pinfold.

# shellcheck source=tests/vm/draws.bash
. /project/tests/vm/draws.bash

draw_config() {
	local key
	CGROUP_CONF=''
	for key in Cores Devices RAMSpace SwapSpace; do
		pick yes yes no && CGROUP_CONF+="Constrain$key=$picked"$'\n'
	done
	pick '' '' AllowedRAMSpace=120 AllowedSwapSpace=30 MaxRAMPercent=10 MinRAMSpace=90 && CGROUP_CONF+=$picked
	pick cgroup cgroup linuxproc pgid && PROCTRACK=$picked
	pick none linux cgroup && SLURM_EXTRA=JobAcctGatherType=jobacct_gather/$picked
	pick '' '' Alloc Contain
	[[ $picked != Contain || $PROCTRACK == cgroup ]] || picked=Alloc # Slurm contains only with proctrack/cgroup
	[ -z "$picked" ] || SLURM_EXTRA+=$'\n'PrologFlags=$picked
	pick CR_Core_Memory CR_Core_Memory CR_CPU_Memory CR_Core && SELECT=$picked
	pick 'Name=gpu File=/dev/gpu[0-3]' "$(grep -v '^#' /project/etc/gres.conf)" && GRES_CONF=$picked
	pick @,task/affinity task/affinity,@ @ && plugins=$picked
	pick on off && pairing=$picked
	use_spank "pairing=$pairing"
}

draw_job() {
	local tasks gpu_flags=('' --gres=gpu:1 --gres=gpu:3 '--gres=gpu:2 --gpu-bind=map_gpu:1,0' '--gres=gpu:4 --gpu-bind=closest'
		'--gres=gpu:4 --gpu-bind=single:2' '--gres=gpu:3 --gpu-bind=mask_gpu:0x3,0x4' '--gres=gpu:2 --gpu-bind=none')
	pick 1 2 2 3 4 4 6 8 && tasks=$picked
	job=(-n"$tasks")
	if ((tasks <= 4)); then
		pick -c1 -c2 && job+=("$picked")
		gpu_flags+=(--gpus-per-task=1 --gpus-per-task=1)
		! since 23.11 || gpu_flags+=('--gpus-per-task=1 --gres-flags=allow-task-sharing')
	fi
	pick "${gpu_flags[@]}" && read -ra gpu_flags <<<"$picked" && job+=("${gpu_flags[@]}")
	pick --mem=100 --mem=300 --mem-per-cpu=40 --mem=0 && job+=("$picked")
	pick srun srun sbatch && submit=$picked
}

# What the job's tasks saw, and how it ended.
outcome() {
	local output status=0
	if [ "$submit" = srun ]; then
		output=$(run "${job[@]}" probe -v) || status=$?
	else
		output=$(batch "${job[@]}" 'probe -v | sed s/^/batch-/; srun probe -v; echo "status $?"' 2>&1) || status=$?
	fi
	grep -E '^(batch-)?task=|^status ' <<<"$output" | sort || true
	echo "exit $status"
	await no_steps
}

# Pairing may move a task, but only among the CPUs that the step has under task/cgroup.
cpus_in() { grep -oP '^task=\S* cpus=\K\S+' "$1" | tr , '\n' | awk -F- '{ for (cpu = $1; cpu <= $NF; cpu++) print cpu }' | sort -u; }
without_cpus() { sed -E '/^task=/s/ cpus=[^ ]*//' "$1"; }

same_outcomes() {
	if [[ $pairing == on ]] && grep -q 'pinfold: .*, tasks moved' "$LOG"; then
		diff <(without_cpus /tmp/stock) <(without_cpus /tmp/ours) && [ -z "$(comm -13 <(cpus_in /tmp/stock) <(cpus_in /tmp/ours))" ]
	else
		diff /tmp/stock /tmp/ours
	fi && ! grep 'error: pinfold' "$LOG"
}

# draws FIRST LAST
draws() {
	local number state picked plugins pairing job submit ran=0 differed=0
	for ((number = $1; number <= $2; number++)); do
		seed_draw "$number"
		draw_config
		draw_job
		TASK_PLUGIN=${plugins/@/$STOCK}
		cluster_up
		outcome >/tmp/stock
		await no_jobs
		switch_to "${plugins/@/$PINFOLD}"
		outcome >/tmp/ours
		! grep -q '^task=' /tmp/stock || ran=$((ran + 1))
		same_outcomes >/tmp/difference && continue
		differed=$((differed + 1))
		echo "draw $number: $submit ${job[*]}; $TASK_PLUGIN $PROCTRACK $SELECT pairing=$pairing" | cat - /tmp/difference
		xargs <<<"$SLURM_EXTRA $CGROUP_CONF $GRES_CONF"
	done
	echo "# $(($2 - $1 + 1)) draws: task/cgroup ran $ran, and pinfold differed in $differed"
	((differed == 0 && 2 * ran > $2 - $1))
}

case_a_few() { draws 1 3; }
slow_fifty() { draws 1 50; }
