# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# An upgrade from release 0.2.0, which tests/lab/build-earlier makes, under running jobs.

spool_files() { (cd /var/lib/slurm/slurmd/n1 && find . -path '*pinfold*' | sort); }
install_package() { dpkg -i "$1" >/dev/null 2>&1; }
need_earlier_release() { [ -f /lab/earlier.deb ] || skip "release 0.2.0 was not built, as git's history is missing"; }
has_lines() { [[ -f $1 && $(wc -l <"$1") -ge $2 ]]; }

# start_answering_job NAME SBATCH_OPTION...: a job whose script and whose step each run probe whenever ask_job is called.
start_answering_job() {
	local part
	for part in script step; do mkfifo -m 666 "/tmp/upgrade/$1-$part"; done
	as alice sbatch --parsable -J "$1" -o "/tmp/upgrade/$1.out" "${@:2}" \
		--wrap "srun --overlap -n1 --mem=60 /tmp/upgrade/answer $1-step & /tmp/upgrade/answer $1-script"
}

# Prints what the job's script and its step have now.
ask_job() {
	local part
	for part in "/tmp/upgrade/$1"-{script,step}; do
		rm -f "$part.answer"
		as alice sh -c 'echo >"$0"' "$part"
		await has_lines "$part.answer" 1
		cat "$part.answer"
	done
}

# All that running jobs have, and that a new step of each gets.
fences() {
	local job
	ask_job first
	ask_job second
	for job; do run --jobid="$job" --overlap -n1 --mem=70 probe; done
}

# admins_tools_work JOBS: on a node that runs so many jobs.
admins_tools_work() {
	local said
	said=$(pinfold status)
	expect "$said" 'enforced: +cores, memory, devices'
	pinfold audit --json >/tmp/upgrade/audit || fail "$(</tmp/upgrade/audit)"
	equal "$(jq -c '[(.jobs | length), .findings]' /tmp/upgrade/audit)" "[$1,[]]"
	said=$(pinfold metrics)
	expect "$said" '^pinfold_collector_success.* 1$'
	refute "$said" '^pinfold_collector_success.* 0$'
	/usr/share/pinfold/node-health
	expect "$(node_state)" '^(mix|alloc|idle)$'
}

case_under_running_jobs() {
	local jobs=() before fresh version
	need_earlier_release
	trap 'install_package /lab/pinfold.deb; rm -rf /tmp/upgrade' EXIT
	mkdir -m 777 /tmp/upgrade
	install /dev/stdin /tmp/upgrade/answer <<<$'#!/bin/sh\nwhile read -r _ <"/tmp/upgrade/$1"; do probe >"/tmp/upgrade/$1.answer"; done'
	GRES_CONF=$(</project/etc/gres.conf)
	use_spank
	version=$(dpkg-deb -f /lab/pinfold.deb Version)
	version=${version%%-*}

	cluster_down
	install_package /lab/earlier.deb
	cluster_up
	jobs+=("$(start_answering_job first -c2 --mem=100 --gres=gpu:1 --pinfold=cpu)")
	jobs+=("$(start_answering_job second -c2 --mem=120 --gres=gpu:2)")
	before=$(fences "${jobs[@]}")
	equal "$(grep -oP ' mem=\K.*' <<<"$before" | xargs)" '100 gpus=0 60 gpus=0 120 gpus=2,3 60 gpus=2,3 70 gpus=0 70 gpus=2,3'
	admins_tools_work 2

	install_package /lab/pinfold.deb
	equal "$(fences "${jobs[@]}")" "$before"
	equal "$(field gpus "$(run --gres=gpu:1 --pinfold=cpu probe)")" 1
	await no_step_named '3.*'
	expect "$(pinfold status)" 'restart: +needed for .*task_cgroup_pinfold.so'
	admins_tools_work 2

	restart_slurmd
	equal "$(fences "${jobs[@]}")" "$before"
	expect "$(pinfold status)" "task plugins: .*task/cgroup_pinfold $version"
	expect "$(pinfold status)" 'restart: +not needed'
	admins_tools_work 2

	# The old steps end under the plugin that they started with.
	scancel "${jobs[@]}"
	nothing_left
	equal "$(field gpus "$(run --gres=gpu:1 probe)")" 0
	settle
	admins_tools_work 0
	not_logged '(warning|error): pinfold'
	spool_files >/tmp/upgrade/files

	# A node that never had the old release tells which files belong to the new one.
	cluster_up
	jobs=("$(allocate -c2 --gres=gpu:1)")
	run --jobid="${jobs[0]}" --pinfold=cpu true
	pinfold metrics >/dev/null
	/usr/share/pinfold/node-health
	fresh=$(spool_files)
	expect "$fresh" pinfold
	is_silent comm -23 /tmp/upgrade/files - <<<"$fresh"
}

# A moved job is on core 2 in place of 0. New jobs fill the node, and one of them has abstract core 2.
new_jobs_keep_off_moved_one() {
	equal "$(cpus_of --jobid="$1" -n2 -c1 --cpu-bind=threads)" '1 5'
	equal "$(cpus_of --jobid="$1" -c2)" 1,5
	equal "$(cpus_of -c1 --hint=nomultithread "$RIGHT")" 3
	await only_job_is "$1"
	# Nothing is chosen for a batch script while it cannot read the old slurmd's survey.
	expect "$(field cpus "$(batch -c2 "$RIGHT" 'probe; srun probe')")" '^(3,7 3,7|2,6 2,6)$'
	equal "$(sorted_cpus_of -n3 -c2 -m block:block)" '0,4 2,6 3,7'
	await only_job_is "$1"
	pinfold audit
}

only_job_is() { [ "$(squeue -ho %i | xargs)" = "$1" ]; }

case_under_moved_jobs() {
	need_earlier_release
	trap 'install_package /lab/pinfold.deb' EXIT
	# shellcheck source=tests/vm/cores.bash
	. /project/tests/vm/cores.bash
	cluster_down
	install_package /lab/earlier.deb
	cores_up node
	start_job -c2 "$RIGHT"
	equal "$(cpus_of_pid "$pid")" 1,5

	install_package /lab/pinfold.deb
	expect "$(pinfold status)" 'restart: +needed for .*task_cgroup_pinfold.so'
	new_jobs_keep_off_moved_one "$job"
	restart_slurmd
	new_jobs_keep_off_moved_one "$job"
	equal "$(cpus_of_pid "$pid")" 1,5
	not_logged '(warning|error): pinfold'
	end_job "$job"
	nothing_left
}
