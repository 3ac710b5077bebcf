#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# check: which cores and sockets each GPU has, by Cores= or by AutoDetect.
load helpers
load gpus

@test "Cores in kernel numbers, as reported" {
	topology='package:2 [numa] core:10 pu:1(indexes=0,2,4,6,8,10,12,14,16,18,1,3,5,7,9,11,13,15,17,19)'
	site 'Sockets=2 CoresPerSocket=10 Gres=gpu:4' 'name=gpu File=/dev/nvidia[0-3] COREs=0,2,4,6,8,10,12,14,16,18'
	finds warning:wrong-cores gres.conf:1
	says 'A guess is Cores=0-9$'
}

@test "Cores in thread ids, and in kernel numbers beyond the cores" {
	topology='package:2 [numa] core:16 pu:2(indexes=2*32:1*2)' release=23.02
	for pair in "$(seq -s, 0 2 30) warning:wrong-cores 0-15" "$(seq -s, 32 2 62) error:cores-out-of-range 16-31" '16-31,48-63 cores-out-of-range 16-31'; do
		read -r written code fixed <<<"$pair"
		site 'Sockets=2 CoresPerSocket=16 ThreadsPerCore=2 Gres=gpu:1' "Name=gpu File=/dev/nvidia0 CPUs=$written"
		finds "$code" gres.conf:1
		says "A guess is Cores=$fixed$"
	done
}

@test "Cores that straddle sockets, where the topology has no GPU to go by" {
	topology='package:2 core:8 pu:2'
	site 'Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 Gres=gpu:1' 'Name=gpu File=/dev/nvidia0 Cores=4-11'
	finds warning:wrong-cores gres.conf:1
	says 'straddles sockets.* unknown'
}

@test "Cores that split a socket, from the release that rejects them" {
	site "$full Gres=gpu:1" 'Name=gpu File=/dev/nvidia0 Cores=2'
	release=24.05
	clean
	release=24.11.0
	finds error:cores-split-socket gres.conf:1 'Name=gpu File=/dev/nvidia0 Cores=2-3'
}

@test "a node line that leaves Cores beyond the node is an error" {
	release=24.11
	site 'Sockets=2 ThreadsPerCore=2 Gres=gpu:4' "$right"
	finds error:wrong-geometry slurm.conf:8 'NodeName=n1 SocketsPerBoard=2 ThreadsPerCore=2 Gres=gpu:4 CPUs=8 Boards=1 CoresPerSocket=2'
}

@test "from 25.11, Cores is one socket or all" {
	machine 'package:2 [numa] l3:2 core:2 pu:1' Package 1
	site 'Sockets=4 CoresPerSocket=2 Gres=gpu:1' 'Name=gpu File=/dev/nvidia0'
	echo SlurmdParameters=l3cache_as_socket >>slurm.conf
	release=25.05
	on_node map --gres | grep -x 'Name=gpu File=/dev/nvidia0 Cores=4-7'
	release=25.11
	on_node map --gres | grep -x 'Name=gpu File=/dev/nvidia0 Cores=4-5'
	echo 'Name=gpu File=/dev/nvidia0 Cores=4-7' >gres.conf
	finds cores-split-socket gres.conf:1 'Name=gpu File=/dev/nvidia0 Cores=4-5'
}

@test "from 25.11, no Cores fits a line that has CPUs= alone" {
	two_sockets
	as_captured
	site 'CPUs=8 Gres=gpu:4' 'Name=gpu File=/dev/nvidia[0-3]'
	release=25.05
	equal "$(on_node map --gres | grep -o 'Cores=.*' | xargs)" 'Cores=0-3 Cores=4-7'
	release=25.11
	local note='# No Cores= fits until the node line has its sockets: CPUs=8 Boards=1 SocketsPerBoard=2 CoresPerSocket=2 ThreadsPerCore=2'
	equal "$(on_node map --gres)" "$note"$'\nName=gpu File=/dev/nvidia[0-3]'
	for pair in 0:warning:wrong-cores 0-3:error:cores-split-socket; do
		printf 'Name=gpu File=/dev/nvidia%s\n' "[0-1] Cores=${pair%%:*}" '[2-3]' >gres.conf
		finds "${pair#*:}" gres.conf:1
		says '^take Cores= out, or give the node CPUs=8 '
		on_node map --gres >lines
		equal "$(grep -v '^#' lines | xargs)" 'Name=gpu File=/dev/nvidia[0-1] Name=gpu File=/dev/nvidia[2-3]'
	done
	: >gres.conf
	equal "$(on_node map --gres | grep -c '^NodeName=n1 Name=gpu File=[^ ]* # PCI')" 4
}

@test "more GPUs on a socket than it has" {
	two_sockets
	site "$full Gres=gpu:4" 'Name=gpu File=/dev/nvidia[0-3] Cores=0-1'
	finds wrong-cores gres.conf:1
	as_captured
	finds wrong-cores gres.conf:1 "$right"
}

@test "a line of gres.conf that other nodes share stays as it is for them" {
	two_sockets
	as_captured
	site "$full Gres=gpu:4" 'NodeName=n[1-9] Name=gpu File=/dev/nvidia[0-3] Cores=0-1'
	finds wrong-cores gres.conf:1 $'NodeName=n[2-9] Name=gpu File=/dev/nvidia[0-3] Cores=0-1\n'"${right//Name=/NodeName=n1 Name=}"
	site "$full Gres=gpu:4" "${right/%2-3/0-1}"
	printf '%s\n' 'NodeName=g[1-2] Gres=gpu:4' NodeName=login >>slurm.conf
	finds wrong-cores gres.conf:2 'NodeName=g[1-2] Name=gpu File=/dev/nvidia[2-3] Cores=0-1
NodeName=n1 Name=gpu File=/dev/nvidia[2-3] Cores=2-3
NodeName=g[1-2],n1 Name=gpu File=/dev/nvidia[0-1] Cores=0-1'
}

@test "under CR_Socket, a socket of GPUs that is reserved in part" {
	two_sockets
	site "$full CpuSpecList=6-7 Gres=gpu:4" "$right"
	clean
	set_key slurm.conf SelectTypeParameters=CR_Socket_Memory
	finds error:bad-reservation slurm.conf:8
	release=24.11 finds warning:bad-reservation slurm.conf:8
	sed -i s/6-7/4-7/ slurm.conf
	clean
}

@test "RestrictedCoresPerGPU without Cores is rejected, or ignored where GPUs have a type" {
	release=24.11
	site "$full Gres=gpu:1 RestrictedCoresPerGPU=1" 'Name=gpu Type=t4 File=/dev/nvidia0'
	finds error:bad-reservation slurm.conf:8
	sed -i s/gpu:1/gpu:t4:1/ slurm.conf
	finds warning:bad-reservation slurm.conf:8
}

@test "sockets that are caches, without the parameter that says so" {
	one_socket
	site 'Sockets=4 CoresPerSocket=2 ThreadsPerCore=2 Gres=gpu:4' "$by_cache"
	for release in 24.05 25.11; do clean; done
	release=24.11
	finds error:sockets-redrawn slurm.conf:9 SlurmdParameters=l3cache_as_socket
}

@test "AutoDetect, where a GPU is beside part of a socket" {
	one_socket
	site 'Sockets=1 CoresPerSocket=8 ThreadsPerCore=2 Gres=gpu:4' AutoDetect=rsmi
	advises sockets-too-wide
	says l3cache_as_socket
	release=24.11
	finds autodetect-splits-socket slurm.conf:9 'SlurmdParameters=l3cache_as_socket
NodeName=n1 SocketsPerBoard=4 CoresPerSocket=2 ThreadsPerCore=2 Gres=gpu:4 CPUs=16 Boards=1'
}

@test "AutoDetect, where the node line has not followed the sockets that slurmd counts" {
	local by_cache_line='SocketsPerBoard=4 CoresPerSocket=2 ThreadsPerCore=2 Gres=gpu:4'
	one_socket
	release=25.11
	site 'Sockets=1 CoresPerSocket=8 ThreadsPerCore=2 Gres=gpu:4 Parameters=l3cache_as_socket' AutoDetect=rsmi
	finds autodetect-splits-socket slurm.conf:8 "NodeName=n1 $by_cache_line Parameters=l3cache_as_socket CPUs=16 Boards=1"
	site 'Sockets=1 CoresPerSocket=8 ThreadsPerCore=2 Gres=gpu:4 Parameters=numa_node_as_socket' AutoDetect=rsmi
	finds autodetect-splits-socket slurm.conf:8 "NodeName=n1 $by_cache_line Parameters=l3cache_as_socket CPUs=16 Boards=1"

	machine 'package:1 group:2 [numa] core:2 pu:1' Group 0 1
	site 'Sockets=1 CoresPerSocket=4 Gres=gpu:2' AutoDetect=nvml
	echo SlurmdParameters=numa_node_as_socket >>slurm.conf
	finds autodetect-splits-socket slurm.conf:8 'NodeName=n1 SocketsPerBoard=2 CoresPerSocket=2 Gres=gpu:2 CPUs=4 Boards=1 ThreadsPerCore=1'
	site 'Sockets=1 CoresPerSocket=4 Gres=gpu:2 Parameters=numa_node_as_socket' 'Name=gpu File=/dev/nvidia[0-1]'
	advises sockets-too-wide
	says '^give the node CPUs=4 Boards=1 SocketsPerBoard=2 '

	two_sockets
	site 'CPUs=8 Gres=gpu:4' AutoDetect=nvml
	finds autodetect-splits-socket slurm.conf:8 'NodeName=n1 CPUs=8 Gres=gpu:4 Boards=1 SocketsPerBoard=2 CoresPerSocket=2 ThreadsPerCore=2'
}

@test "AutoDetect beside part of a socket, on a dynamic node of a config that has one other node" {
	one_socket
	release=24.11
	site 'Sockets=1 CoresPerSocket=8 ThreadsPerCore=2 Gres=gpu:4' AutoDetect=rsmi
	as_captured
	jq '.facts.dynamic_line = "NodeName=d1 Sockets=1 CoresPerSocket=8 ThreadsPerCore=2 Gres=gpu:4"' captured/capture.json >edited
	mv edited captured/capture.json
	node=d1 finds autodetect-splits-socket slurm.conf:9
	says '^write SlurmdParameters=l3cache_as_socket, .* give this node CPUs=16 Boards=1 SocketsPerBoard=4 '
}
