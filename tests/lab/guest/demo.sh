# shellcheck shell=bash
# shellcheck disable=SC2034 # cluster.sh reads the settings
# What tests/demo shows.
set -e

show() {
	echo "    \$ $*"
	"$@" 2>&1 | grep -v 'Failed to invoke\|^srun: error: n1' | sed 's/^/    /' || true
}

srun() { run "$@"; }

# side_by_side TITLE JOBS [LOG_PATTERN]: runs the function JOBS under each plugin, and shows what pinfold logged.
side_by_side() {
	printf '\n== %s\n' "$1"
	for plugin in "$STOCK" "$PINFOLD"; do
		TASK_PLUGIN=$plugin,task/affinity
		cluster_up
		echo "  $plugin:"
		"$2"
		settle
	done
	echo "  slurmd's log:"
	grep -oE "(warning: |error: )?pinfold: (${3:-job}).*" "$LOG" | sed 's/^/    /'
}

# draw_node NAME... NOTE...: what runs on each of the four cores.
draw_node() {
	echo '    +----------- socket 0 ------------+   +----------- socket 1 ------------+'
	printf '    | %-15s %-15s |   | %-15s %-15s |\n' '[GPU 0]' '[GPU 1]' '[GPU 2]' '[GPU 3]' '' '' '' '' "$@"
	echo '    +---------------------------------+   +---------------------------------+'
}

# draw_tasks NAME: reads what probe has printed for four tasks, each of which uses the GPU of its rank.
draw_tasks() {
	local task cpus column tasks=() notes=()
	while read -r task cpus _; do
		task=${task#task=} cpus=${cpus#cpus=}
		column=$((${cpus%%,*} % 2 * 2 + ${cpus%%,*} / 2))
		tasks[column]="$1 $task" notes[column]="uses GPU $task"
		((column / 2 == task / 2)) || notes[column]+=' FAR!'
	done < <(grep '^task=')
	draw_node "${tasks[@]}" "${notes[@]}"
}

# picture SRUN_OPTION...
picture() {
	echo "    \$ srun $* ./program"
	run "$@" probe | draw_tasks task
}

before_and_after() {
	printf '\n== Four tasks and four GPUs\n  Before, under %s:\n' "$STOCK"
	TASK_PLUGIN=$STOCK,task/affinity
	cluster_up
	picture -n4 -c2 --gres=gpu:4
	echo "  After, under $PINFOLD:"
	use_spank
	switch_to "$PINFOLD,task/affinity"
	picture -n4 -c2 --gres=gpu:4 --pinfold=cpu
	settle
}

# Four batch jobs of one GPU run together. Their GPUs' types stand in for the order in which GPUs fall free.
four_batch_jobs() {
	local gpu job cpus column jobs=() notes=()
	for gpu in 2 0 3 1; do
		echo "    \$ sbatch -c2 --gres=gpu:1 job.sh    # gets GPU $gpu"
		job=$(as alice sbatch --parsable -o /tmp/demo-%j -c2 --gres="gpu:g$gpu:1" --wrap 'probe; exec sleep 600')
		await test -s "/tmp/demo-$job"
		read -r _ cpus _ <"/tmp/demo-$job"
		cpus=${cpus#cpus=}
		column=$((${cpus%%,*} % 2 * 2 + ${cpus%%,*} / 2))
		jobs[column]="job $job" notes[column]="uses GPU $gpu"
		((column / 2 == gpu / 2)) || notes[column]+=' FAR!'
	done
	draw_node "${jobs[@]}" "${notes[@]}"
	scancel --partition=p
	settle
}

shared_node() {
	NODE="$HARDWARE Gres=gpu:g0:1,gpu:g1:1,gpu:g2:1,gpu:g3:1"
	GRES_CONF=$(for gpu in 0 1 2 3; do echo "Name=gpu Type=g$gpu File=/dev/gpu$gpu"; done)
	printf '\n== Four batch jobs of one GPU each, with no Cores= in gres.conf\n  Before, under %s:\n' "$STOCK"
	TASK_PLUGIN=$STOCK,task/affinity
	use_spank
	cluster_up
	journalctl -q --rotate --vacuum-time=1us # job ids have started at 1 again
	four_batch_jobs
	echo '  The SPANK plugin has recorded those jobs. What would choose-cores have gained?'
	journalctl --sync
	show pinfold report
	echo "  After, under $PINFOLD with choose-cores=node:"
	use_spank choose-cores=node
	switch_to "$PINFOLD,task/affinity"
	four_batch_jobs
}

# The launcher forks its workers as torchrun does, and Slurm never sees them. Each waits a moment for its core.
workers() {
	local cores='0,4 2,6 1,5 3,7'
	printf '\n== A launcher with four workers, beside %s\n' "$STOCK"
	install /project/tests/vm/programs/{launch,await-cpus} /usr/local/bin/
	TASK_PLUGIN=$STOCK,task/affinity
	use_spank
	cluster_up
	echo '  Before:'
	echo "    \$ sbatch -c8 --gres=gpu:4 --wrap 'launch 4 ./worker'"
	batch -c8 --gres=gpu:4 'launch 4 await-cpus 0-7' | sed 's/^task=\(.\) cpus=/    worker \1 uses GPU \1, and runs on CPUs /'
	echo '  After:'
	echo "    \$ sbatch -c8 --gres=gpu:4 --pinfold=cpu --wrap 'launch 4 ./worker'"
	batch -c8 --gres=gpu:4 --pinfold=cpu "launch 4 await-cpus $cores" | draw_tasks worker
}

fenced_job() { show srun -n1 -c2 --mem=100 --gres=gpu:1 --accel-bind=v probe; }
one_gpu() { show srun --gres=gpu:1 probe; }

stale_jobs() {
	local stale=$NODE held
	NODE=$HARDWARE
	switch_to "$TASK_PLUGIN"
	held=$(allocate -n4 -m block:block)
	show srun -c2 probe
	scancel "$held"
	show sinfo -ho '%t %E'
	NODE=$stale
}

whole_node() { show srun --exclusive -c4 probe; }
enforced() { show srun -n1 -c2 --gres=gpu:1 --gres-flags=enforce-binding --accel-bind=v probe; }

(before_and_after)
(workers)
(shared_node)
echo
echo "This is Slurm $RELEASE on cgroup $CGROUP. Socket 0 has the even CPUs. In what follows, probe prints what the"
echo "kernel gives a task: its CPUs, its memory in MiB, and the GPUs that it can open."
(
	GRES_CONF=$(</project/etc/gres.conf)
	side_by_side 'The same fences, and now they are logged' fenced_job 'job|cores|abstract'
)
(
	CGROUP_CONF=${CGROUP_CONF/ConstrainDevices=yes/}
	side_by_side 'One GPU asked for, four visible' one_gpu 'job|Constrain'
)
(
	NODE='CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=1' GRES_CONF='' SLURM_EXTRA=SlurmdParameters=config_overrides
	side_by_side 'The node line was corrected but slurmctld not restarted, and another job holds every core' stale_jobs 'step'
)
(
	NODE="$HARDWARE CpuSpecList=0,4" GRES_CONF=''
	side_by_side 'CpuSpecList=0,4 was meant as one core, and reserves two' whole_node 'reserved|CpuSpec'
)
NODE="$HARDWARE Gres=gpu:2" GRES_CONF='Name=gpu File=/dev/gpu[0-1] Cores=2-3'
side_by_side 'enforce-binding, with a Cores= that names the wrong socket' enforced 'Cores'
printf '\n== The command finds the line\n'
show pinfold check

NODE="$HARDWARE Gres=gpu:4" GRES_CONF=$(</project/etc/gres.conf)
use_spank
cluster_up
show pinfold map
[ -z "${shell:-}" ] || printf '\nThis is the node. Try: srun -n4 --gres=gpu:4 --pinfold=all --show-binding probe\n'
