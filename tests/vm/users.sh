# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# Nothing that a user controls widens a fence or drains the node.

# shellcheck source=tests/vm/injection.bash
. /project/tests/vm/injection.bash

# meddled_launch COMMAND: alice runs it on the first of two tasks, which has not reached its exec.
meddled_launch() {
	: >/tmp/launched
	{
		await pgrep -U alice slurmstepd >/tmp/pids
		as alice sh -c "$1 $(head -n 1 /tmp/pids)" >/dev/null
		! pgrep -U alice -x probe >/dev/null && ! grep -q '^task=' /tmp/launched
	} &
	traced -e trace=setpgid -e inject=setpgid:delay_enter=5s:when=1 -- run -n2 -m block:block --gpus-per-task=1 probe >/tmp/launched || true
	wait $! || fail "'$1' failed, or came too late"
	cat /tmp/launched
}

case_nothing_that_a_user_controls_does_harm() {
	local survey=/var/lib/slurm/slurmd/n1/pinfold-n1.survey forged=$'x\n[2000-01-01T00:00:00.000] forged\e[2J'
	TASK_PLUGIN=$PINFOLD
	use_spank
	cluster_with_tracer
	cp $survey /tmp/survey

	# Each launch also meets another kind of damage to the survey file.
	truncate -s 40 $survey
	equal "$(field mem "$(batch --mem=1 -J "$forged" probe)")" 30
	cmp $survey /tmp/survey
	ln -sf /etc/shadow $survey
	equal "$(field gpus "$(run --gres=gpu:1 -J "$forged" --export="ALL,SLURM_PINFOLD=$forged,SLURM_CONF=/dev/null,HWLOC_SYNTHETIC=pu:1,CGROUP_LOGLEVEL=DEBUG" \
		--cpu-bind="mask_cpu:$(printf 'f%.0s' {1..300})" probe)")" 0
	cmp $survey /tmp/survey
	logged "'x.x0a.2000-01-01T00:00:00.000.' in --pinfold or SLURM_PINFOLD"
	succeeds_without $'^\\[2000|\e' cat "$LOG"
	head -c 700 /dev/urandom >$survey
	equal "$(field gpus "$(run -n2 --gres=gpu:2 --gpu-bind=mask_gpu:0xf,0xc probe)")" '0,1 0'
	cmp $survey /tmp/survey

	# From the fork to the exec, a task is its user's. The tracer holds it there until the user has acted.
	meddled_launch 'taskset -pc 0-7' >/tmp/out
	equal "$(field gpus "$(</tmp/out)")" '0 1'
	equal "$(field cpus "$(</tmp/out)" | cut -d' ' -f1)" "$(grep -oP 'pinfold: job .* step .*, CPUs \K[^ ]*(?=, memory)' "$LOG" | tail -n 1)"
	meddled_launch 'kill -KILL' >/tmp/out
	succeeds_without '^task=0|cpus=[^ ]*-|gpus=.*,' cat /tmp/out
	expect "$(</tmp/out)" '^task=1 |step refused|Killed'
	equal "$(node_state)" idle
	nothing_left
}

# Each launch tries to bring about one of the faults for which the plugin, or Slurm after a failed hook, drains.
case_no_user_can_drain_the_node() {
	local limit options
	NODE+=' CoreSpecCount=1' SLURM_EXTRA=$'PrologFlags=Contain\nAllowSpecResourcesUsage=yes' CGROUP_CONF+=$'\nMinRAMSpace=0'
	use_spank
	cluster_up
	# As where a site keeps its reserved core from Slurm's cgroups.
	trap '[ "$CGROUP" = v1 ] || systemctl set-property --runtime system.slice AllowedCPUs=0-7' EXIT
	[ "$CGROUP" = v1 ] || systemctl set-property --runtime system.slice AllowedCPUs=0-2,4-6
	run -n4 -c2 --core-spec=0 sh -c '[ $SLURM_PROCID != 0 ] || srun --overlap -n1 -c2 --cpu-bind=map_cpu:3 true' >/dev/null || true
	for options in --thread-spec=1 '--overcommit -n20 --cpu-bind=mask_cpu:0x100000000' \
		--export=ALL,SLURM_PINFOLD=bad,SLURM_PINFOLD_GRES_FLAG=:9,HWLOC_XMLFILE=/dev/zero,HWLOC_FSROOT=/tmp; do
		# shellcheck disable=SC2086 # several options
		run $options true >/dev/null || true
	done
	for limit in '-n 16' '-f 0 -u 40'; do
		as alice bash -c "ulimit $limit; exec sbatch -Q --propagate=ALL -o /dev/null --wrap true"
	done
	as alice salloc -Q --mem=1 true || true
	logged '\.extern\] error: pinfold: step refused: no task can start'
	settle
	equal "$(sinfo -ho '%t %E')" 'idle none'
	equal "$(field gpus "$(run --gres=gpu:1 probe)")" 0
}
