# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# --pinfold=cpu follows workers, under either task plugin. programs.sh has the real launchers. The cores are CPUs
# 0,4 / 2,6 / 1,5 / 3,7, and GPUs 0 and 1 are beside the first two.

cores='0,4 2,6 1,5 3,7'
whole=(--exclusive --gres=gpu:4)

# following_cluster TASK_PLUGIN [SETTING...]
following_cluster() {
	install /project/tests/vm/programs/{launch,await-cpus} /usr/local/bin/
	TASK_PLUGIN=$1,task/affinity
	use_spank "${@:2}"
	cluster_up
}

has_follower() { pgrep -x pinfold-follow >/dev/null; }
no_follower() { ! has_follower; }

places_workers() {
	local output
	following_cluster "$1"
	output=$(batch "${whole[@]}" --pinfold=cpu --show-binding "launch 4 await-cpus $cores
		CUDA_VISIBLE_DEVICES=3,2 launch 2 env LABEL=4 await-cpus 1,5 3,7
		CUDA_VISIBLE_DEVICES=1 LABEL=5 await-cpus 2,6")
	equal "$(field cpus "$output")" "$cores 1,5 3,7 2,6"
	expect "$output" 'task 0: CPUs 0-7, .*spread over the NUMA nodes of its 4 GPUs; .*its workers are placed as they start'
	expect "$output" '^pinfold: n1: worker 2: CPUs 1,5, devices /dev/gpu2 \(cache\)$'
	output=$(run -n2 -c4 --gpus-per-task=2 --pinfold=cpu sh -c \
		'export LABEL=$SLURM_PROCID; [ $LABEL = 0 ] && launch 2 await-cpus 0,4 2,6 || launch 2 await-cpus 1,5 3,7')
	equal "$(field cpus "$output")" "$cores"
}

case_places_workers() { places_workers "$PINFOLD"; }
case_places_workers_beside_task_cgroup() { places_workers "$STOCK"; }

# The follower exists before its task's program starts, so the program can look for it.
case_only_where_it_is_wanted() {
	local plugin count='pgrep -cx pinfold-follow; true'
	for plugin in "$PINFOLD" "$STOCK"; do
		following_cluster "$plugin" default=cpu
		equal "$(run "${whole[@]}" --pinfold=cpu sh -c "$count")" 1
		equal "$(run "${whole[@]}" sh -c "$count")" 0
		equal "$(run --gres=gpu:1 --pinfold=cpu sh -c "$count")" 0
		equal "$(run -n2 --gres=gpu:4 --pinfold=cpu sh -c "$count" | xargs)" '0 0'
		equal "$(batch "${whole[@]}" --gres-flags=disable-binding --pinfold=cpu "$count")" 0
		equal "$(srun -Q "${whole[@]}" --pinfold=cpu sh -c "$count")" 0
		use_spank default=cpu follow-workers=on
		switch_to "$TASK_PLUGIN"
		equal "$(batch "${whole[@]}" "$count")" 1
	done
}

leaves_the_job_as_it_is() {
	local job follower output status=0 look
	following_cluster "$1"
	for look in 'grep -E ^(Sig|Shd)(Pnd|Blk|Ign) /proc/self/status' 'ls /proc/self/fd'; do
		# shellcheck disable=SC2086 # a command with its arguments
		equal "$(run "${whole[@]}" --pinfold=cpu $look)" "$(run "${whole[@]}" $look)"
	done
	expect "$(run "${whole[@]}" --pinfold=cpu sh -c 'exec pgrep -cP $$' || true)" '^0$'
	run "${whole[@]}" --pinfold=cpu sh -c 'exit 7' >/dev/null || status=$?
	equal $status 7
	output=$(as alice script -qec "srun -Q ${whole[*]} -c8 --pinfold=cpu --show-binding --pty launch 2 await-cpus 0,4 2,6" /dev/null <>/run/never)
	equal "$(field cpus "${output//$'\r'/}")" '0,4 2,6'

	# It is the user's, has only its notice of the task's exit open, and outlives a signal to the whole job.
	job=$(as alice sbatch --parsable -o /tmp/signal.out "${whole[@]}" --pinfold=cpu --wrap \
		'trap "launch 2 await-cpus 0,4 2,6" USR1; echo ready; while :; do sleep 1; done')
	await grep -qs ready /tmp/signal.out
	follower=$(pgrep -x pinfold-follow)
	equal "$(ps -o user=,ppid= "$follower" | xargs) $(readlink /proc/"$follower"/fd/* | grep -vc '^/proc')" 'alice 1 1'
	as alice kill -INT "$follower"
	scancel --full --signal=USR1 "$job"
	await grep -q task=1 /tmp/signal.out
	equal "$(field cpus "$(</tmp/signal.out)")" '0,4 2,6'
	rm /tmp/signal.out
	scancel "$job"
	nothing_left
	no_follower

	equal "$(batch "${whole[@]}" --pinfold=cpu 'pkill -KILL -x pinfold-follow && echo went on')" 'went on'
	equal "$(last_job_state)" COMPLETED
}

ends_at_a_time_limit() {
	following_cluster "$1"
	expect "$(batch "${whole[@]}" --pinfold=cpu --time=1 'pgrep -lx pinfold-follow; sleep 600')" pinfold-follow
	equal "$(last_job_state)" TIMEOUT
	nothing_left
	no_follower
}

slow_ends_at_a_time_limit() { ends_at_a_time_limit "$PINFOLD"; }
slow_ends_at_a_time_limit_beside_task_cgroup() { ends_at_a_time_limit "$STOCK"; }

slow_step_time_with_and_without_a_follower() {
	local option started took=()
	following_cluster "$PINFOLD"
	for option in off cpu; do
		started=$(date +%s%3N)
		batch "${whole[@]}" "for round in 1 2 3 4 5 6 7 8 9 10; do srun --pinfold=$option --show-binding sleep 0.2; done" >/dev/null
		took+=($((($(date +%s%3N) - started) / 10)))
		equal "$(last_job_state)" COMPLETED
		no_follower
	done
	echo "# a step takes ${took[0]} ms without a follower, and ${took[1]} ms with one"
}

case_leaves_the_job_as_it_is() { leaves_the_job_as_it_is "$PINFOLD"; }
case_leaves_the_job_as_it_is_beside_task_cgroup() { leaves_the_job_as_it_is "$STOCK"; }

case_audit_judges_the_workers() {
	local job option verdicts=()
	following_cluster "$PINFOLD"
	for option in off cpu; do
		job=$(as alice sbatch --parsable -o /tmp/$option.out "${whole[@]}" --pinfold=$option --wrap \
			"for r in 0 1 2 3; do LOCAL_RANK=\$r LOCAL_WORLD_SIZE=4 sh -c 'await-cpus $([ $option = off ] && echo 0-7 || echo "$cores"); sleep 600' & done; wait")
		await eval '[ "$(grep -cs task= /tmp/$option.out)" = 4 ]'
		verdicts+=("$(as alice pinfold audit "$job" --json | jq -r '.jobs[0].steps[0].tasks[] | .nearness, (.workers | length)' | xargs)")
		pinfold audit "$job" | sed 's/^/# /'
		scancel "$job"
		settle
	done
	equal "${verdicts[*]}" 'partial 4 cache 4'
}

# The mock is a SPANK plugin that does in task_init what pyxis does, and comes first in plugstack.conf.
case_in_a_container_that_another_plugin_has_entered() {
	local plugin output
	[ -f /lab/enter_container.so ] || skip "this build has no mock of pyxis"
	mkdir -p /srv/image/{usr,proc}
	for output in bin lib lib64; do ln -sfn usr/$output /srv/image/$output; done
	for plugin in "$PINFOLD" "$STOCK"; do
		following_cluster "$plugin"
		PLUGSTACK="required /lab/enter_container.so /srv/image"$'\n'$PLUGSTACK
		switch_to "$TASK_PLUGIN"
		output=$(run "${whole[@]}" -c8 --pinfold=cpu sh -c "ls /; launch 4 await-cpus $cores; LABEL=4 await-cpus 0-7")
		equal "$(field cpus "$output")" "$cores 0-7"
		refute "$output" '^(dev|etc|sys|var)$'
		equal "$(field cpus "$(run -n4 -c2 --gpus-per-task=1 --pinfold=cpu await-cpus 0,4 2,6 1,5 3,7)")" "$cores"
	done
}
