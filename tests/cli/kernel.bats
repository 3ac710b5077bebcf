#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# check on this machine, with a made-up tree of cgroups. The config names no slurmctld, so none is asked.
load helpers

# group PATH CPUS: a cgroup of v2.
group() {
	mkdir -p "tree/$1"
	echo cpuset memory >"tree/$1/cgroup.controllers"
	echo "$2" >"tree/$1/cpuset.cpus.effective"
	[ -z "$1" ] || touch "tree/$1/memory."{max,swap.max}
}

here() {
	lstopo-no-graphics -i "$interleaved" --of xml - >machine.xml
	echo "CgroupMountpoint=$PWD/tree" >>cgroup.conf
	set_key slurm.conf TaskPlugin=task/cgroup
	group '' 0-7
}

codes() { HWLOC_XMLFILE=machine.xml codes_of pinfold check --conf slurm.conf --node n1 --release 25.11 --ignore gpu-unlisted; }

@test "a cgroup above Slurm's that withholds a whole core, unless that is reserved" {
	here
	group system.slice 1-7
	equal "$(codes)" ''
	group system.slice 1-3,5-7
	group system.slice/slurmstepd.scope 1-3,5-7
	equal "$(codes)" cpus-withheld
	says 'tree/system.slice withholds kernel CPUs 0,4, .* core 0 '
	says 'CpuSpecList=0-1$'
	echo TaskPluginParam=SlurmdSpecOverride >>slurm.conf
	equal "$(codes)" ''
	sed -i '$d' slurm.conf
	sed -i '$s/$/ CpuSpecList=0-1/' slurm.conf
	equal "$(codes)" ''
}

@test "CgroupSlice says where to look" {
	here
	group jobs.slice/n1_slurmstepd.scope 0-7
	echo memory >tree/jobs.slice/n1_slurmstepd.scope/cgroup.controllers
	equal "$(codes)" ''
	echo CgroupSlice=jobs.slice >>cgroup.conf
	equal "$(codes)" controller-missing
}

@test "swap that is not accounted, the other version of cgroups, and none at all" {
	here
	group system.slice 0-7
	echo ConstrainSwapSpace=yes >>cgroup.conf
	equal "$(codes)" ''
	rm tree/system.slice/memory.swap.max
	equal "$(codes)" swap-unaccounted
	set_key cgroup.conf ConstrainSwapSpace=no
	echo CgroupPlugin=cgroup/v1 >>cgroup.conf
	equal "$(codes)" bad-value
	set_key cgroup.conf CgroupPlugin=cgroup/v2
	equal "$(codes)" ''
	rm -r tree
	equal "$(codes)" bad-value
}

@test "TmpDisk" {
	here
	echo "TmpFS=$PWD" >>slurm.conf
	size=$(($(stat -f -c '%b * %S' .) >> 20))
	sed -i "1s/\$/ TmpDisk=$size/" slurm.conf
	equal "$(codes)" ''
	sed -i "1s/\$/ TmpDisk=$((size + 1))/" slurm.conf
	equal "$(codes)" tmpdisk-too-high
}

@test "a slurmd without hwloc knows no caches" {
	topology='package:1 l3:2 core:2 pu:1'
	site 'Sockets=2 CoresPerSocket=2'
	echo SlurmdParameters=l3cache_as_socket >>slurm.conf
	on_node capture saved
	pinfold check --from saved
	jq '.facts.slurmd_has_hwloc = false' saved/capture.json >edited
	mv edited saved/capture.json
	equal "$(pinfold check --from saved --json | jq -r '.findings[].code')" slurm-without-hwloc
}

@test "a plugin that this Slurm was built without" {
	here
	group system.slice 0-7
	with_plugins() {
		rm -rf saved
		HWLOC_XMLFILE=machine.xml pinfold capture saved --conf slurm.conf --node n1 --release 22.05 >/dev/null
		jq '(.. | select(type == "object" and has("plugins")).plugins) = $ARGS.positional' saved/capture.json --args "$@" >edited
		mv edited saved/capture.json
		codes_of pinfold check --from saved --ignore gpu-unlisted
	}
	equal "$(with_plugins cgroup/v1 cgroup/v2)" ''
	equal "$(with_plugins cgroup/v1)" unknown-plugin
	set_key slurm.conf ProctrackType=proctrack/cray_aries
	equal "$(with_plugins proctrack/cgroup proctrack/cray_aries)" ''
	equal "$(with_plugins proctrack/cgroup)" unknown-plugin
}
