#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# check: GresTypes, Gres= and gres.conf against each other and against the topology.
load helpers

two_sockets() { machine "$interleaved" Package 0 0 1 1; }
right=$'Name=gpu File=/dev/nvidia[0-1] Cores=0-1\nName=gpu File=/dev/nvidia[2-3] Cores=2-3'

# One socket of four caches, whose GPUs are not in the order of the cores.
one_socket() {
	machine 'package:1 l3:4 core:2 pu:2' L3Cache 2 3 0 1
	by_cache=$(printf 'Name=gpu File=/dev/nvidia%s Cores=%s\n' 0 4-5 1 6-7 2 0-1 3 2-3)
}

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

@test "GPUs that are left out, or that the machine does not have" {
	two_sockets
	site "$full Gres=gpu:3" 'Name=gpu File=/dev/nvidia[0-2]'
	finds error:gpu-unlisted gres.conf:2
	site "$full Gres=gpu:5" 'Name=gpu File=/dev/nvidia[0-4]'
	finds error:gpu-missing slurm.conf:8
	site "$full Gres=gpu:4" 'Name=gpu File=/dev/dri/card[0-3]'
	finds error:gpu-unlisted gres.conf:2
	says 'other files of the GPUs'
}

@test "the same under AutoDetect" {
	two_sockets
	site "$full Gres=gpu:4" AutoDetect=nvml
	clean
	site "$full Gres=gpu:3" AutoDetect=nvml
	finds gpu-unlisted slurm.conf:8
	site "$full Gres=gpu:5" AutoDetect=nvml
	finds error:gpu-missing slurm.conf:8
	site "$full Gres=gpu:a100_1g.5gb:7,gpu:a100:3 RealMemory=2000" AutoDetect=nvml
	advises gpus-partitioned
}

@test "a count that gres.conf does not have" {
	site "$full Gres=gpu:4" 'Name=gpu File=/dev/nvidia[0-2]'
	finds error:gres-count slurm.conf:8
	echo 'Name=gpu MultipleFiles=/dev/nvidia3,/dev/nvidia-caps/nvidia-cap12' >>gres.conf
	clean
	site "$full" 'NodeName=n1 Name=gpu File=/dev/nvidia[0-3]'
	finds error:gres-count slurm.conf:8
	site "$full Gres=gpu:4" 'Name=gpu Count=4'
	finds gres-count slurm.conf:8
	site "$full Gres=gpu:1" 'Name=gpu File=/dev/nvidia0 Cores=0-1 Links=-1,0'
	finds bad-links gres.conf:1 'Name=gpu File=/dev/nvidia0 Cores=0-1'
}

@test "Links that are too long, wherever slurmctld reads them" {
	local long='Name=gpu File=/dev/nvidia0 Links=-1,0,0'
	site "$full Gres=gpu:2" "$long"$'\nName=gpu File=/dev/nvidia1'
	clean
	sed -i '2s/$/ Cores=0-1/' gres.conf
	finds error:bad-links gres.conf:1 'Name=gpu File=/dev/nvidia0'
	site "$full Gres=gpu:1,shard:2" "$long"
	set_key slurm.conf GresTypes=gpu,shard
	clean
	release=24.11
	finds error:bad-links gres.conf:1 'Name=gpu File=/dev/nvidia0'
}

@test "Links that are too long, where Gres= has a type" {
	site "$full Gres=gpu:t4:1" 'Name=gpu Type=t4 File=/dev/nvidia0 Links=-1,0'
	finds error:bad-links gres.conf:1 'Name=gpu Type=t4 File=/dev/nvidia0'
	site "$full Gres=gpu:1" 'Name=gpu Type=t4 File=/dev/nvidia0 Links=-1,0'
	clean
}

@test "Links whose -1 marks a GPU of another socket" {
	two_sockets
	site "$full Gres=gpu:4" "$right Links=0,0,-1,0"
	clean
	site "$full Gres=gpu:4" "$right Links=-1,0,0,0"
	release=24.11 clean
	finds error:bad-links gres.conf:2 'Name=gpu File=/dev/nvidia[2-3] Cores=2-3'
	site "$full Gres=gpu:4" "${right/\[2-3\]/2} Links=-1,0,0,0"$'\nName=gpu File=/dev/nvidia3 Cores=2-3'
	finds error:bad-links gres.conf:2 'Name=gpu File=/dev/nvidia2 Cores=2-3'
}

@test "Links whose -1 marks another GPU of the same socket" {
	two_sockets
	site "$full Gres=gpu:4" "${right/\[2-3\]/2}"$'\nName=gpu File=/dev/nvidia3 Cores=2-3 Links=0,0,-1,0'
	clean
	site "$full Gres=gpu:t4:4" $'Name=gpu Type=t4 File=/dev/nvidia[0-1]\nName=gpu Type=t4 File=/dev/nvidia[2-3] Links=-1,0,0,0'
	clean
	for release in 22.05 24.11; do
		site "$full Gres=gpu:4" "$right Links=0,0,0,-1"
		finds error:bad-links gres.conf:2 'Name=gpu File=/dev/nvidia[2-3] Cores=2-3'
		says 'GPU 2 has its -1 for GPU 3'
	done
}

@test "a type that differs only in case" {
	site "$full Gres=gpu:a100:1,gpu:t4:1" $'Name=gpu Type=a100 File=/dev/nvidia0\nName=gpu Type=T4 File=/dev/nvidia1'
	finds error:gres-count gres.conf:2 'Name=gpu Type=t4 File=/dev/nvidia1'
}

@test "a misspelt name is only a warning where Slurm does without the line" {
	site "$full Gres=gpu:1,shard:8" $'Name=gpu File=/dev/nvidia0\nName=sard Count=8'
	set_key slurm.conf GresTypes=gpu,shard
	finds warning:grestypes-missing gres.conf:2 'Name=shard Count=8'
	sed -i s/shard/SHARD/ gres.conf
	finds error:grestypes-missing gres.conf:2 'Name=shard Count=8'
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

@test "no_consume is for a GRES without devices" {
	site "$full Gres=gpu:t4:no_consume:1,lustre:no_consume:4G" 'Name=gpu Type=t4 File=/dev/nvidia0'
	set_key slurm.conf GresTypes=gpu,lustre
	finds error:gres-unallocated slurm.conf:8
	says 'out of gpu:t4:no_consume:1'
	sed -i s/t4:no_consume/t4/ slurm.conf
	clean
}

@test "GPUs under select/linear, which no edit may fence" {
	site "$full Gres=gpu:1" 'Name=gpu File=/dev/nvidia0'
	set_key slurm.conf SelectType=select/linear
	set_key slurm.conf SelectTypeParameters=CR_Memory
	finds error:gres-unallocated slurm.conf:4
	set_key cgroup.conf ConstrainDevices=no
	on_node check --json >result || true
	equal "$(jq -c '[.findings[] | [.severity, .code, .edits]]' result)" \
		'[["warning","gres-unallocated",[]],["warning","devices-unfenced",[]]]'
}

@test "a warning hides no error" {
	codes() { on_node check --json | jq -r '[.findings[] | "\(.severity):\(.code)"] | join(" ")'; }
	site "$full Gres=gpu:4" "${right/gpu/nic}"
	equal "$(codes)" 'warning:grestypes-missing error:gres-count'
	site "$full Gres=gpu:a:1,gpu:b:2" "$(printf 'Name=gpu Type=%s File=/dev/%s\n' a a a a b b)"
	equal "$(codes)" 'warning:gres-rejected error:gres-count'
	site "$full Gres=gpu:a:1,gpu:b:2" "$(printf 'Name=gpu Type=%s File=/dev/%s\n' a a a c b b)"
	set_key cgroup.conf ConstrainDevices=no
	equal "$(codes)" 'warning:devices-unfenced error:gres-count'
}

@test "types that do not match" {
	site "$full Gres=gpu:2" 'Name=gpu Type=t4 File=/dev/nvidia[0-1]'
	clean
	site "$full Gres=gpu:T4:2" 'Name=gpu Type=t4 File=/dev/nvidia[0-1]'
	finds error:gres-count gres.conf:1 'Name=gpu Type=T4 File=/dev/nvidia[0-1]'
	site "$full Gres=gpu:t4:2" 'Name=gpu File=/dev/nvidia[0-1]'
	finds gres-count gres.conf:1 'Name=gpu File=/dev/nvidia[0-1] Type=t4'
	site "$full Gres=gpu:t4:1,gpu:1" 'Name=gpu Type=t4 File=/dev/nvidia[0-1]'
	finds settings-conflict slurm.conf:8
}

@test "a GRES that GresTypes lacks" {
	site "$full Gres=gpu:4" "$right"
	sed -i /GresTypes/d slurm.conf
	finds error:grestypes-missing slurm.conf:8 GresTypes=gpu
	site "$full Gres=gpu:1" 'Name=GPU File=/dev/nvidia0'
	finds grestypes-missing gres.conf:1 'Name=gpu File=/dev/nvidia0'
	site "$full Gres=gpus:1" 'Name=gpu File=/dev/nvidia0'
	finds grestypes-missing slurm.conf:8 "NodeName=n1 $full Gres=gpu:1"
	site "$full Gres=scratch:4G"
	finds grestypes-missing slurm.conf:7 GresTypes=gpu,scratch
}

@test "shards" {
	for lines in '' 'Name=shard Count=8' 'Name=shard Count=8 File=/dev/nvidia[0-3]'; do
		site "$full Gres=gpu:4,shard:8" "$right"$'\n'"$lines"
		set_key slurm.conf GresTypes=gpu,shard
		clean
	done
	sed -i 's/Count=8/Count=4/' gres.conf
	finds gres-count slurm.conf:8
	sed -i 's/Count=4/Count=8/' gres.conf
	set_key slurm.conf GresTypes=shard
	finds settings-conflict slurm.conf:7 GresTypes=gpu,shard
}

@test "shards by type" {
	local gpus=$'Name=gpu Type=a File=/dev/a[0-1]\nName=gpu Type=b File=/dev/b[0-1]'
	local on_b='Name=shard Type=b Count=4 File=/dev/b[0-1]'
	shards() {
		site "$full Gres=gpu:a:2,gpu:b:2,$1" "$gpus"$'\n'"${2:-}"
		set_key slurm.conf GresTypes=gpu,shard
	}
	shards shard:b:4 "$on_b"
	clean
	release=24.11
	finds error:gres-count slurm.conf:8
	says 'none for gpu:a'
	shards shard:4 "$on_b"
	clean
	shards shard:a:2,shard:b:4 "$on_b"$'\nName=shard Type=a Count=2 File=/dev/a[0-1]'
	clean
	for release in 22.05 24.11; do
		for items in shard:b:4 shard:a:2,shard:b:2; do
			shards $items
			finds error:gres-count slurm.conf:8
		done
	done
}

@test "lines on which slurmd stops" {
	rejected() {
		site "$full Gres=gpu:2" "$(printf 'Name=gpu %s\n' "$1" ${2:+"$2"})"
		finds error:gres-rejected "gres.conf:$3" "${4:+Name=gpu $4}"
	}
	rejected 'File=/dev/a[0-1] Count=3' '' 1 'File=/dev/a[0-1]'
	rejected File=/dev/a0 MultipleFiles=/dev/a1 2 File=/dev/a1
	rejected 'File=/dev/a0 Type=t4' File=/dev/a1 2
	rejected File=/dev/a0 Count=1 2
	rejected File=/dev/a0 'File=/dev/a[0-1]' 2 File=/dev/a1
	rejected File=/dev/a0 'File=/dev/a1 Flags=no_gpu_env' 2
	rejected 'File=/dev/a[0-1] Flags=no_gpu_env,amd_gpu_env' '' 1
}

@test "a repeated line that Slurm never comes to use" {
	site "$full Gres=gpu:a:1,gpu:b:1" "$(printf 'Name=gpu Type=%s File=/dev/%s\n' a a a a b b)"
	finds warning:gres-rejected gres.conf:2 '# Name=gpu Type=a File=/dev/a'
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

@test "advice where the order of the bus speaks against Cores" {
	two_sockets
	site "$full Gres=gpu:4 RealMemory=2000" $'Name=gpu File=/dev/nvidia[0-1] Cores=2-3\nName=gpu File=/dev/nvidia[2-3] Cores=0-1'
	advises cores-unlikely
	one_socket
	site 'Sockets=4 CoresPerSocket=2 ThreadsPerCore=2 Gres=gpu:4' "$by_cache"
	echo SlurmdParameters=l3cache_as_socket >>slurm.conf
	advises ''
	printf 'Name=gpu File=/dev/nvidia%s Cores=%s\n' 0 0-1 1 2-3 2 4-5 3 6-7 >gres.conf
	advises cores-unlikely
}

@test "advice on what the scheduler cannot see" {
	two_sockets
	site "$full Gres=gpu:4 RealMemory=2000" 'Name=gpu File=/dev/nvidia[0-3]'
	advises cores-unset
	site 'CPUs=8 Gres=gpu:4 RealMemory=2000' 'Name=gpu File=/dev/nvidia[0-3]'
	advises sockets-hidden
	site "$full Gres=gpu:4 RealMemory=2000" "$right"
	advises ''
	release=24.11
	advises enforce-binding-off
	says 'rejects those that are wider'
	set_key slurm.conf "$(says ENFORCE | grep -o 'SelectType.*')"
	advises ''
}

@test "other advice, which is no finding" {
	equal "$(on_node check --json | jq -c '[.advice[] | .code, .severity, .edits]')" '["swap-unfenced","advice",[]]'
	site ThreadsPerCore=2
	advises line-far-smaller
	site "$full CpuSpecList=0,4"
	advises reservation-in-kernel-numbers
	says 'reserves cores 0,2, with kernel CPUs 0-1,4-5'
	says 'write CpuSpecList=0-1'
}
