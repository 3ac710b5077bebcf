# shellcheck shell=bash
# The packages of tests/lab/build-old under rpm. Empty packages stand in for Slurm's and the system's.

plugin=/usr/lib/x86_64-linux-gnu/slurm-wlm/task_cgroup_pinfold.so

start_without_pinfold() {
	[ -f /lab/pinfold.rpm ] || skip "this build has no .rpm"
	trap 'rpm -qa | xargs -r rpm -e --nodeps 2>/dev/null; rpm -i --nodeps /lab/pinfold.rpm' EXIT
	cluster_down
	write_conf
	rpm -e pinfold 2>/dev/null
	rpm -i /lab/system-1.rpm
}

# Prints why rpm refuses, and fails if it does not.
rpm_refuses() { ! rpm "$@" 2>&1 || fail "rpm $* succeeded"; }

case_needs_its_slurm() {
	start_without_pinfold
	rpm -i /lab/slurm-slurmd-99*.rpm
	expect "$(rpm_refuses -i /lab/pinfold.rpm)" "slurm-slurmd = $RELEASE"
	rpm -U --oldpackage /lab/slurm-slurmd-"$RELEASE"*.rpm /lab/pinfold.rpm
	expect "$(rpm_refuses -U /lab/slurm-slurmd-99*.rpm)" 'is needed by .*pinfold'
	rpm -i /lab/slurm-node-*.rpm
	rpm -e slurm-slurmd
}

case_install_run_and_remove() {
	local files file
	start_without_pinfold
	rpm -i /lab/slurm-slurmd-"$RELEASE"*.rpm /lab/pinfold.rpm
	use_spank
	cluster_up
	expect "$(run --gres=gpu:1 --show-binding probe)" '^pinfold: n1: task 0: .*/dev/gpu0'
	cluster_down

	succeeds_without 'warning: the package' rpm -U --replacepkgs /lab/pinfold.rpm
	mapfile -t files < <(rpm -ql pinfold)
	expect "${files[*]}" "$plugin"
	expect "$(rpm -e pinfold 2>&1)" '^/etc/slurm/slurm.conf:[0-9]+:TaskPlugin=task/cgroup_pinfold'
	for file in "${files[@]}" /usr/share/pinfold; do [ ! -e "$file" ] || fail "$file is left"; done
}

case_packages_for_other_hosts() {
	start_without_pinfold
	rpm -i /lab/pinfold-command.rpm
	equal "$(pinfold map --cores 0)" 0,4
	expect "$(rpm_refuses -i /lab/pinfold-spank.rpm)" "slurm >= $RELEASE"
	rpm -i /lab/slurm-"$RELEASE"*.rpm /lab/pinfold-spank.rpm
	[ ! -e $plugin ] || fail "the task plugin is installed"
}
