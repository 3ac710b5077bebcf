# shellcheck shell=bash
# shellcheck disable=SC2034 # cluster.sh reads the settings
# What a task plugin adds to one step over task/none: instructions, user and kernel, of slurmd and all
# that it starts, tear-down included. Waiting and lock contention do not show. tests/cost runs this, on a
# node where a nanosecond is an instruction.

trace=/sys/kernel/tracing
event=$trace/events/sched/sched_stat_runtime
histogram=hist:keys=common_cpu:vals=runtime

# The most that pinfold may add, as a share of what task/cgroup adds, for TASKS:KIND. Tasks share all four
# GPUs, or are bound to one each.
declare -A targets=(
	[libcgroup.1:shared]=1.0 [libcgroup.4:shared]=0.6 [libcgroup.40:shared]=0.25 [libcgroup.40:bound]=0.6 [libcgroup.4:bound]=1.0
	[plain.1:shared]=0.65 [plain.4:shared]=0.35 [plain.40:shared]=0.1 [plain.40:bound]=0.5 [plain.4:bound]=0.9
)
# There task/cgroup adds only 3 M to a small step, and to load and start libcgroup takes 1.4 M.
! since 24.11 || targets+=([libcgroup.1:shared]=1.15 [libcgroup.4:bound]=1.15)

# With plain files, 40 tasks that share are within 1 M of their target in a step of 305 M, so they need the most.
declare -A samples_per_turn=([1:shared]=4 [4:shared]=4 [4:bound]=4 [40:shared]=8 [40:bound]=3 [400:shared]=1)

# use none|stock|libcgroup|plain
use() {
	case $1 in
	none) TASK_PLUGIN=task/none ;;
	stock) TASK_PLUGIN=$STOCK ;;
	*)
		TASK_PLUGIN=$PINFOLD
		cluster_down
		[ -f /lab/libcgroup.so ] || cp "$(dpkg -L pinfold | grep task_cgroup_pinfold.so)" /lab/libcgroup.so
		install "/lab/$1.so" "$(dpkg -L pinfold | grep task_cgroup_pinfold.so)"
		sync # or the pages of the new file count as each slurmstepd's private memory
		;;
	esac
	cluster_up
	job=$(allocate --exclusive --mem=700 --gres=gpu:4)
}

# srun returns before slurmstepd has cleaned up, so this waits for that too.
step() {
	local gpus=(--gres=gpu:4)
	[ "${1#*:}" != bound ] || gpus+=("--gpu-bind=map_gpu:0,1,2,3")
	as alice srun --jobid="$job" -n"${1%:*}" --overcommit --mem=600 "${gpus[@]}" "${@:2}"
	until no_srun_steps; do read -rt 0.05 <>/run/never || true; done
}

thousands_of_instructions() {
	echo $histogram >$event/trigger
	ls "/proc/$(systemctl show -P MainPID slurmd)/task" >$trace/set_event_pid
	step "$1" true
	awk '/^{/ { n += $NF } END { printf "%d\n", n / 1000 }' $event/hist
	echo "!$histogram" >$event/trigger
}

# samples COUNT ROW. The first step of a slurmd costs more, so the caller has run one already.
samples() {
	for _ in $(seq "$1"); do thousands_of_instructions "$2"; done
}

# The mean, less the highest and the lowest fifth.
typical() {
	sort -n "$1" | awk '{ sorted[NR] = $1 }
		END { cut = int(NR / 5 + 0.5); for (i = cut + 1; i <= NR - cut; i++) sum += sorted[i]; printf "%d\n", sum / (NR - 2 * cut) }'
}

# The cost of a step drifts as the node ages, by a good part of what is measured. In eight short turns each, there
# and back, that falls on all the arguments alike.
in_turns() {
	for _ in 1 2 3 4; do
		printf '%s\n' "$@"
		printf '%s\n' "$@" | tac
	done
}

# measure ROW...: leaves "BUILD ROW STOCK PINFOLD TARGET" in /tmp/costs.
measure() {
	local plugin row job floor
	rm -f /tmp/samples.*
	echo 1 >$trace/options/event-fork
	# As in the unit that Slurm ships.
	mkdir -p /run/systemd/system/slurmd.service.d
	printf '[Service]\nLimitNOFILE=131072\n' >/run/systemd/system/slurmd.service.d/z.conf
	systemctl daemon-reload
	for plugin in $(in_turns none stock libcgroup plain); do
		use "$plugin"
		step 2:bound probe >/tmp/out
		[ "$plugin" = none ] || equal "$(field gpus "$(</tmp/out)")" '0 1'
		for row; do
			samples "${samples_per_turn[$row]}" "$row" >>"/tmp/samples.$plugin.$row"
		done
	done
	for plugin in libcgroup plain; do
		for row; do
			floor=$(typical "/tmp/samples.none.$row")
			echo "$plugin $row $(($(typical "/tmp/samples.stock.$row") - floor)) $(($(typical "/tmp/samples.$plugin.$row") - floor)) ${targets[$plugin.$row]:-}"
		done
	done >/tmp/costs
	awk '{ printf "# %-9s %-10s stock adds %6.1f M, pinfold %5.1f M: %.2f\n", $1, $2, $3 / 1e3, $4 / 1e3, $4 / $3 }' /tmp/costs
}

meets_targets() {
	measure "$@"
	# shellcheck disable=SC2016 # for awk
	is_silent awk '$5 && $4 > $5 * $3 { print $1, $2, "is over its target of", $5 }' /tmp/costs
}

slow_instructions() { meets_targets 1:shared 4:shared 40:shared 40:bound 4:bound; }

# An extern step, like a batch script, keeps the job's cgroup, whose cpuset is then written already.
slow_later_steps() {
	SLURM_EXTRA=PrologFlags=Contain
	meets_targets 1:shared 4:bound
}

# What choose-cores=node adds to a step of one task, over the SPANK plugin without it.
slow_choose_cores() {
	local choice job
	echo 1 >$trace/options/event-fork
	rm -f /tmp/samples.*
	for choice in $(in_turns off node); do
		use_spank record=off choose-cores="$choice"
		use libcgroup
		step 1:shared true
		samples 4 1:shared >>"/tmp/samples.$choice"
		[ "$choice" = off ] || logged 'choose-cores=node: '
	done
	echo "$(typical /tmp/samples.node) $(typical /tmp/samples.off)" | awk '{ printf "# choose-cores=node adds %.1f M\n", ($1 - $2) / 1e3 }'
}

# What the SPANK plugin and its record add to a step of one task, over a node without that plugin.
slow_records() {
	local plugin turn job count=8 recorded_steps=0
	echo 1 >$trace/options/event-fork
	for plugin in stock libcgroup; do
		rm -f /tmp/samples.*
		for turn in $(in_turns without with); do
			PLUGSTACK=''
			[ "$turn" = without ] || use_spank
			use $plugin
			step 1:shared true
			samples $count 1:shared >>"/tmp/samples.$turn"
			[ "$turn" = without ] || recorded_steps=$((recorded_steps + 1 + count))
		done
		echo "$(typical /tmp/samples.with) $(typical /tmp/samples.without)" | awk -v plugin=$plugin '{
			printf "# %-9s a record adds %.1f M to %.1f M: %.1f%%\n", plugin, ($1 - $2) / 1e3, $2 / 1e3, 100 * ($1 / $2 - 1)
			exit $1 >= 1.05 * $2 }'
	done
	equal "$(journalctl -qo cat -t pinfold | grep -c '"step":"[0-9]')" $recorded_steps
}

slow_many_tasks() {
	local few many
	samples_per_turn[40:shared]=3 # its target is the concern of `instructions`
	measure 40:shared 400:shared
	read -r few many _ < <(cut -d ' ' -f 4 /tmp/costs | xargs)
	echo "$few $many" | awk '{ printf "# with libcgroup, 400 tasks cost %.1f times as much as 40\n", $2 / $1 }'
	((many <= 10 * few)) || fail "the cost grows faster than the tasks"
}

slow_private_memory() {
	local plugin job
	local -A kib
	for plugin in none stock libcgroup plain; do
		use $plugin
		as alice srun --jobid="$job" --gres=gpu:2 sleep 5 &
		await pgrep -U alice -x sleep >/dev/null
		kib[$plugin]=$(awk '/^Private_Dirty/ { print $2 }' "/proc/$(pgrep -f "^slurmstepd: .$job")/smaps_rollup")
		wait $!
	done
	for plugin in stock libcgroup plain; do
		echo "# private memory of a slurmstepd: $plugin adds $((kib[$plugin] - kib[none])) KiB"
		((kib[$plugin] - kib[none] < 1000))
	done
}
