#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
load helpers

full='Sockets=2 CoresPerSocket=2 ThreadsPerCore=2'

@test "right configs get no finding, with stock task/cgroup or with ours" {
	site "$full Gres=gpu:4" "$(cat "$project/etc/gres.conf")"
	for release in 22.05 24.11; do clean; done
	sed -i 's/cgroup_pinfold/cgroup/' slurm.conf
	clean
	for line in CPUs=8 CPUs=4 'Sockets=2 CoresPerSocket=2' 'CPUs=4 Sockets=2 CoresPerSocket=2 ThreadsPerCore=2' \
		'Sockets=1 CoresPerSocket=2 ThreadsPerCore=2' 'Boards=2 SocketsPerBoard=1 CoresPerSocket=2 ThreadsPerCore=2' "$full CpuSpecList=0-1"; do
		site "$line"
		clean
	done
	site CPUs=64
	echo SlurmdParameters=config_overrides >>slurm.conf
	clean
}

@test "fences that are off" {
	site "$full Gres=gpu:1" 'Name=gpu File=/dev/nvidia0'
	sed -i /ConstrainDevices/d cgroup.conf
	finds devices-unfenced cgroup.conf:4 ConstrainDevices=yes
	sed -i 's/Cores=yes/Cores=no/' cgroup.conf
	finds cores-unfenced cgroup.conf:2 ConstrainCores=yes
	sed -i 's/Space=yes/Space=0/' cgroup.conf
	finds memory-unfenced cgroup.conf:3 ConstrainRAMSpace=yes
	sed -i 's/^TaskPlugin=.*/TaskPlugin=task\/affinity/' slurm.conf
	finds task-plugin-missing slurm.conf:2 TaskPlugin=task/cgroup_pinfold,task/affinity
	sed -i 's/CR_Core_Memory/CR_CPU,CR_LLN/' slurm.conf
	clean
	release=24.11
	finds memory-unscheduled slurm.conf:6 SelectTypeParameters=CR_CPU_Memory,CR_LLN
}

@test "a node line with the wrong geometry" {
	for line in 'CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=1' 'Procs=16' 'Sockets=1 CoresPerSocket=4 ThreadsPerCore=2'; do
		site "$line"
		on_node check --json >found || true
		corrected=$(jq -r '.findings[0].corrected_lines[0]' found)
		equal "$(tr ' ' '\n' <<<"$corrected" | sort | xargs)" 'Boards=1 CPUs=8 CoresPerSocket=2 NodeName=n1 SocketsPerBoard=2 ThreadsPerCore=2'
		finds wrong-geometry slurm.conf:8 "$corrected"
	done
}

@test "SMT off" {
	topology='package:2 core:2 pu:1'
	finds smt-off slurm.conf:8 'NodeName=n1 SocketsPerBoard=2 CoresPerSocket=2 ThreadsPerCore=1 CPUs=4 Boards=1'
}

@test "CPUs offline" {
	lstopo-no-graphics -i "$interleaved" --restrict 0x33 --of xml - | sed '0,/complete_cpuset="[^"]*"/s//complete_cpuset="0x000000ff"/' >offline.xml
	topology=offline.xml
	finds cpus-offline slurm.conf:8
	site "$(jq -r '.findings[0].remedy' result | grep -o 'CPUs=.*')"
	clean
}

@test "CpuSpecList in kernel numbers" {
	site "$full CpuSpecList=0,4"
	finds reservation-in-kernel-numbers slurm.conf:8 "NodeName=n1 $full CpuSpecList=0-1"
}

@test "Cores in kernel numbers, as reported" {
	topology='package:2 [numa] core:10 pu:1(indexes=0,2,4,6,8,10,12,14,16,18,1,3,5,7,9,11,13,15,17,19)'
	site 'Sockets=2 CoresPerSocket=10 Gres=gpu:4' 'name=gpu File=/dev/nvidia[0-3] COREs=0,2,4,6,8,10,12,14,16,18'
	finds wrong-cores gres.conf:1 'name=gpu File=/dev/nvidia[0-3] Cores=0-9'
}

@test "Cores in thread ids, and in kernel numbers beyond the cores" {
	topology='package:2 [numa] core:16 pu:2(indexes=2*32:1*2)'
	for pair in "$(seq -s, 0 2 30) wrong-cores 0-15" "$(seq -s, 32 2 62) cores-out-of-range 16-31" '16-31,48-63 cores-out-of-range 16-31'; do
		read -r written code right <<<"$pair"
		site 'Sockets=2 CoresPerSocket=16 ThreadsPerCore=2 Gres=gpu:1' "Name=gpu File=/dev/nvidia0 CPUs=$written"
		finds "$code" gres.conf:1 "Name=gpu File=/dev/nvidia0 Cores=$right"
	done
}

@test "Cores that split a socket, from the release that rejects them" {
	site "$full Gres=gpu:1" 'Name=gpu File=/dev/nvidia0 Cores=2'
	release=24.05.4
	clean
	release=24.05.5
	finds cores-split-socket gres.conf:1 'Name=gpu File=/dev/nvidia0 Cores=2-3'
}

@test "Cores of a socket that has no GPU, and GPUs left out" {
	needs_machines
	topology=$machines/uv2000.xml
	site 'Sockets=8 CoresPerSocket=8 Gres=gpu:2' $'Name=gpu File=/dev/nvidia0 Cores=0-7\nName=gpu File=/dev/nvidia1 Cores=56-63'
	finds wrong-cores gres.conf:1 'Name=gpu File=/dev/nvidia0 Cores=32-39'
	site 'Sockets=8 CoresPerSocket=8 Gres=gpu:1' 'Name=gpu File=/dev/nvidia0'
	finds gpu-unlisted gres.conf:2
	echo AutoDetect=nvml >>gres.conf
	clean
}

@test "a count that gres.conf does not have" {
	site "$full Gres=gpu:a100:2,gpu:v100:2" 'Name=gpu File=/dev/nvidia[0-2]'
	finds gres-count slurm.conf:8
	echo 'Name=gpu MultipleFiles=/dev/nvidia3,/dev/nvidia-caps/nvidia-cap12' >>gres.conf
	clean
}

@test "the lines that slurmd -C gives the even real machines are clean" {
	needs_machines
	for entry in corona:2:24:2 genoa:2:96:2 lassen:2:20:4 quartz:2:18:1 r740-snc:2:20:2 tioga:1:64:2 knl-snc4:1:68:4; do
		IFS=: read -r name sockets cores threads <<<"$entry"
		topology=$machines/$name.xml
		site "Sockets=$sockets CoresPerSocket=$cores ThreadsPerCore=$threads" AutoDetect=nvml
		clean
	done
}
