#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# check, for a release of Slurm that is later than any that pinfold knows.
load helpers

@test "its new keys, values and plugins are no findings" {
	machine "$interleaved" Package 0 1
	for change in gres.conf:AutoDetect=amd gres.conf:NewDefault=1 cgroup.conf:ConstrainDeviceMemory=yes \
		cgroup.conf:CgroupPlugin=cgroup/v3 slurm.conf:TaskPlugin=task/cgroup,task/new slurm.conf:TaskPluginParam=Newer \
		slurm.conf:SlurmdParameters=l2cache_as_socket cgroup.conf:ConstrainCore=yes slurm.conf:MaskPlugin=new; do
		site "$full Gres=gpu:2" AutoDetect=nvml
		set_key "${change%%:*}" "${change#*:}"
		release=26.05
		run -1 all_nodes
		release=26.11
		all_nodes
		clean
	done
}

@test "a plugin that its directory lacks is a finding all the same" {
	release=26.11
	set_key slurm.conf TaskPlugin=task/cgrop
	as_captured
	jq '.facts.plugins = ["task/cgroup"]' captured/capture.json >edited
	mv edited captured/capture.json
	finds error:unknown-plugin slurm.conf:2 TaskPlugin=task/cgroup
}

@test "what it may have changed is said to be unchecked" {
	release=26.11
	all_nodes | grep '^not checked on any node: .* Slurm 26.11'
	equal "$(all_nodes --json | jq '.not_checked | length') $(release=26.05 all_nodes --json | jq -c .not_checked)" '1 []'
}

@test "there is no task plugin for it" {
	release=26.11
	advises plugin-for-other-slurm
	as_captured
	jq '.facts.slurm_plugin_version = "26.11.0"' captured/capture.json >edited
	mv edited captured/capture.json
	finds error:plugin-not-installed slurm.conf:2
	says '^write task/cgroup in its place$'
	set_key slurm.conf TaskPlugin=task/cgroup
	advises ''
}
