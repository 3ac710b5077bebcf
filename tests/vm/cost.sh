# shellcheck shell=bash
# shellcheck disable=SC2034 # cluster.sh reads the settings
# What a task plugin adds to one step over task/none: instructions, user and kernel, of slurmd and all
# that it starts, tear-down included. Waiting and lock contention do not show. tests/cost runs this, on a
# node where a nanosecond is an instruction.

trace=/sys/kernel/tracing
event=$trace/events/sched/sched_stat_runtime
histogram=hist:keys=common_cpu:vals=runtime

# The most that pinfold may add, as a share of what task/cgroup adds, for TASKS:KIND. Tasks share all four
# GPUs, share "some" (two, with two denied), or are bound to one each.
declare -A targets=(
	[libcgroup.1:shared]=1.0 [libcgroup.4:shared]=0.6 [libcgroup.40:shared]=0.25 [libcgroup.40:bound]=0.6 [libcgroup.4:bound]=1.0
	[plain.1:shared]=0.65 [plain.4:shared]=0.35 [plain.40:shared]=0.1 [plain.40:bound]=0.5 [plain.4:bound]=0.9
)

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
		;;
	esac
	cluster_up
	job=$(allocate --exclusive --mem=700 --gres=gpu:4)
}

# srun returns before slurmstepd has cleaned up, so this waits for that too.
step() {
	local gpus=(--gres=gpu:4)
	case ${1#*:} in
	some) gpus=(--gres=gpu:2) ;;
	bound) gpus+=("--gpu-bind=map_gpu:0,1,2,3") ;;
	esac
	as alice srun --jobid="$job" -n"${1%:*}" --overcommit --mem=600 "${gpus[@]}" "${@:2}"
	until no_steps; do sleep 0.05; done
}

thousands_of_instructions() {
	echo $histogram >$event/trigger
	ls "/proc/$(systemctl show -P MainPID slurmd)/task" >$trace/set_event_pid
	step "$1" true
	awk '/^{/ { n += $NF } END { printf "%d\n", n / 1000 }' $event/hist
	echo "!$histogram" >$event/trigger
}

# Slurm's threads race, so samples fall to either side of the usual one, and a few far above it.
# The smaller the step, the more samples it takes to see the plugin.
samples() {
	local tasks=${1%:*} count=20
	((tasks < 40)) || count=8
	((tasks < 400)) || count=3
	for _ in $(seq $count); do thousands_of_instructions "$1"; done
}

median() { sort -n "$1" | awk '{ sorted[NR] = $1 } END { printf "%d\n", (sorted[int((NR + 1) / 2)] + sorted[int(NR / 2) + 1]) / 2 }'; }

# measure OPEN_FILES ROW...: leaves "ROW STOCK PINFOLD TARGET" in /tmp/costs.
measure() {
	local plugin row job floor
	rm -f /tmp/samples.*
	echo 1 >$trace/options/event-fork
	mkdir -p /run/systemd/system/slurmd.service.d
	printf '[Service]\nLimitNOFILE=%s\n' "$1" >/run/systemd/system/slurmd.service.d/z.conf
	systemctl daemon-reload
	# Steps get dearer as the node ages. There and back, that falls on each plugin alike.
	for plugin in none cgroup cgroup_pinfold cgroup_pinfold cgroup none; do
		TASK_PLUGIN=task/$plugin
		cluster_up
		job=$(allocate --exclusive --mem=700 --gres=gpu:4)
		[ $plugin = none ] || equal "$(field gpus "$(step 2:bound probe)")" '0 1'
		for row in "${@:2}"; do samples "$row" >>"/tmp/samples.$plugin.$row"; done
	done
	for row in "${@:2}"; do
		floor=$(median "/tmp/samples.none.$row")
		echo "$row $(($(median "/tmp/samples.cgroup.$row") - floor)) $(($(median "/tmp/samples.cgroup_pinfold.$row") - floor)) ${targets[$row]:-}"
	done >/tmp/costs
	awk '{ printf "# %-11s stock adds %6.1f M, pinfold %5.1f M: %.2f\n", $1, $2 / 1e3, $3 / 1e3, $3 / $2 }' /tmp/costs
	refute "$(awk '$4 && $3 > $4 * $2 { print $1 " is over its target of " $4 }' /tmp/costs)" .
}

slow_instructions() { measure 1024 1:shared 1:some 4:shared 40:shared 40:some 4:bound 40:bound; }

slow_many_tasks() {
	local few many
	measure 4096 40:shared 400:shared
	read -r few many < <(cut -d ' ' -f 3 /tmp/costs | xargs)
	((many <= 10 * few)) || fail "the cost grows faster than the tasks"
}

slow_private_memory() {
	local plugin job
	local -A kib
	for plugin in none cgroup cgroup_pinfold; do
		TASK_PLUGIN=task/$plugin
		cluster_up
		job=$(allocate --exclusive --mem=700 --gres=gpu:4)
		as alice srun --jobid="$job" --gres=gpu:2 sleep 5 &
		await pgrep -U alice -x sleep >/dev/null
		kib[$plugin]=$(awk '/^Private_Dirty/ { print $2 }' "/proc/$(pgrep -f "^slurmstepd: .$job")/smaps_rollup")
		wait $!
	done
	echo "# private memory of a slurmstepd: stock adds $((kib[cgroup] - kib[none])) KiB, pinfold $((kib[cgroup_pinfold] - kib[none])) KiB"
	((kib[cgroup_pinfold] - kib[none] < 1000))
}
