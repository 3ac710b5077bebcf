#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
load helpers
load topologies

# column KEY OPTION...: that key of each task, with PCI addresses cut down to their bus.
column() {
	pinfold plan --topology "$topology" --release 22.05 --json "${@:2}" |
		jq -r "[.tasks[].$1 | if type == \"array\" then map(tostring | sub(\"^0000:(?<bus>..).*\"; .bus)) | join(\"+\") else . end] | join(\" \")"
}

@test "the tables of the Cray EX235a" {
	needs_machines
	topology=$machines/tioga.xml
	equal "$(column cores -n 8)" '48-55 56-63 16-23 24-31 0-7 8-15 32-39 40-47'
	equal "$(column gpus -n 8)" 'c1 c6 c9 ce d1 d6 d9 de'
	equal "$(column nics -n 8)" 'c5 c5 cd cd d5 d5 dd dd'
	equal "$(column cpus -n 8 -c 7 --threads-per-core 1 --cores 1-7,9-15,17-23,25-31,33-39,41-47,49-55,57-63)" \
		'49-55 57-63 17-23 25-31 1-7 9-15 33-39 41-47'
	equal "$(column cores -n 4) / $(column gpus -n 4)" '48-63 16-31 0-15 32-47 / c1+c6 c9+ce d1+d6 d9+de'
	equal "$(column cores -n 16)" '48-51 52-55 56-59 60-63 16-19 20-23 24-27 28-31 0-3 4-7 8-11 12-15 32-35 36-39 40-43 44-47'
	equal "$(column gpus -n 16)" 'c1 c1 c6 c6 c9 c9 ce ce d1 d1 d6 d6 d9 d9 de de'
	equal "$(column environment.FI_CXI_DEVICE_NAME -n 4 --pinfold cpu,nic) $(column environment.ROCR_VISIBLE_DEVICES -n 4)" 'cxi0 cxi1 cxi2 cxi3 0,1 2,3 4,5 6,7'
}

@test "the manual's plan" {
	needs_machines
	# shellcheck source=tests/lab/manual.sh
	. "$project/tests/lab/manual.sh"
	ln -s "$machines/tioga.xml" ex235a.xml
	export -f pinfold
	transcript placement.md plan
}

@test "the tables of nodes with four MI300A or four GH200" {
	topology=node.xml
	gpu_node 4 1 3 8 "$(amd 01)" "$(amd 02)" "$(amd 03)" "$(amd 04)" >node.xml
	equal "$(column cpus) / $(column gpus)" '0-23 24-47 48-71 72-95 / 01 02 03 04'
	gpu_node 4 1 1 72 "$(nvidia 09)" "$(nvidia 19)" "$(nvidia 29)" "$(nvidia 39)" >node.xml
	equal "$(column cpus) / $(column gpus)" '0-71 72-143 144-215 216-287 / 09 19 29 39'
}

@test "a Grace node's many NUMA nodes without CPUs take no task's memory" {
	local socket order=()
	# Nodes 0-3 are the CPUs' own. Each GPU adds eight, which hwloc puts beside them.
	for socket in 0 1 2 3; do order+=("$socket" "$(seq -s, $((4 + 8 * socket)) $((11 + 8 * socket)))"); done
	machine "package:4 [numa(indexes=$(IFS=, && echo "${order[*]}"))]$(printf ' [numa]%.0s' {1..8}) l3:1 core:72 pu:1" Package 0 1 2 3
	equal "$(hwloc-calc -i "$topology" -N numa all) $(hwloc-calc -i "$topology" --po -I numa package:1 | cut -d, -f1-2)" '36 1,12'
	equal "$(column cpus) / $(column memory_nodes)" '0-71 72-143 144-215 216-287 / 0 1 2 3'
	site 'Sockets=4 CoresPerSocket=72 Gres=gpu:4' AutoDetect=nvml
	echo SlurmdParameters=numa_node_as_socket >>slurm.conf
	release=24.11
	clean
}

@test "the table of Perlmutter and Polaris" {
	topology=node.xml
	gpu_node 1 4 2 8 "$(nvidia c1)$(slingshot c2 0)$(ethernet c3 1)" "$(nvidia 82)$(slingshot 81 1)" "$(nvidia 41)$(slingshot 42 2)" \
		"$(nvidia 03)$(slingshot 01 3)" >node.xml
	equal "$(column cpus) / $(column memory_nodes) / $(column nics)" '48-63 32-47 16-31 0-15 / 3 2 1 0 / 01 42 81 c2'
}

@test "the table of JUWELS Booster" {
	topology=node.xml
	gpu_node 2 4 1 6 "$(ethernet 60 1)" "$(bridge "$(nvidia 44)$(infiniband 43 1)")$(infiniband 40 9)" '' "$(bridge "$(nvidia 03)$(infiniband 04 0)")" \
		'' "$(bridge "$(nvidia c4)$(infiniband c3 3)")" '' "$(bridge "$(nvidia 84)$(infiniband 83 2)")" >node.xml
	equal "$(column memory_nodes -c 6) / $(column cpus -c 6)" '3 1 7 5 / 18-23 6-11 42-47 30-35'
	equal "$(column environment.UCX_NET_DEVICES)" 'mlx5_0:1 mlx5_1:1 mlx5_2:1 mlx5_3:1'
	# With the whole node, each task has its GPU's NUMA node and one more of that socket.
	equal "$(column cpus | tr ' ' '\n' | sed 's/^/pu:/; s/,/ pu:/' | hwloc-calc -i node.xml -N numa | tail -n 4 | xargs)" '2 2 2 2'
	equal "$(column memory_nodes | tr -d ' ')" ''
	equal "$(column nearness)" 'socket socket socket socket'
}

@test "it draws the node, and prints a mask for srun" {
	topology=node.xml
	gpu_node 1 2 2 2 "$(nvidia 81)$(infiniband 82 0)" "$(nvidia 01)" >node.xml
	diff <(pinfold plan --topology node.xml -c 1 --cores 0-6 | tail -n +2) - <<'DRAWN'
socket 0
  NUMA node 0   GPU 1, NIC mlx5_0
    cores 0-1      1 .
    cores 2-3      . .
  NUMA node 1   GPU 0
    cores 4-5      0 .
    cores 6-7      . -

task  kernel CPUs  GPUs  nearness  NICs    memory on
0     4            0     numa      mlx5_0  1
1     0            1     numa      mlx5_0  0
DRAWN
	equal "$(pinfold plan --topology node.xml --mask)" --cpu-bind=mask_cpu:0xf0,0xf
}

@test "reserved cores are left out, and bad input is named" {
	site 'Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 CoreSpecCount=1'
	equal "$(on_node plan -n 3 --json | jq -r '[.tasks[].cpus] | join(" ")')" '0,4 2,6 1,5'
	on_node plan -n 9 | grep 'warning: --pinfold=cpu cannot be met: the tasks want more CPUs'
	rejects 'there are no cores 4' on_node plan --cores 3-4
	rejects "'cpus' in .* is not one of the options cpu, gpu" on_node plan --pinfold cpus
	rejects 'not in range' on_node plan -n 0
}

@test "counts are decimal, and a mask comes with the plan's warnings" {
	topology='package:2 core:8 pu:2'
	equal "$(column rank -n 010)" '0 1 2 3 4 5 6 7 8 9'
	equal "$(column cpus -n 1 -c 010 --threads-per-core 1 | tr , '\n' | wc -l)" 10
	rejects "'0x10' is not a number" pinfold plan --topology "$topology" -n 0x10
	pinfold plan --topology "$topology" --mask -n64 -c4 >mask 2>warning
	grep -xE -- '--cpu-bind=mask_cpu:[0-9a-fx,]+' mask
	grep '^pinfold: warning: .*the tasks want more CPUs' warning
}

@test "it names the largest -c that brings every task to its GPU's NUMA node" {
	topology=node.xml
	gpu_node 2 4 1 6 '' "$(nvidia 44)" '' "$(nvidia 03)" '' "$(nvidia c4)" '' "$(nvidia 84)" >node.xml
	pinfold plan --topology node.xml | grep -x 'hint: with -c 6, every task is on the NUMA node of its GPUs'
	equal "$(column nearness -c 6) / $(column nearness -c 7)" 'cache cache cache cache / socket socket socket socket'
	equal "$(pinfold plan --topology node.xml -c 7 --json | jq .hint)" '""'
	gpu_node 2 1 1 6 "$(nvidia 01)" "$(nvidia 81)" >node.xml
	equal "$(pinfold plan --topology node.xml --json | jq .hint)" '""'
	needs_machines
	pinfold plan --topology "$machines/corona.xml" | grep '^hint: with -c 12,'
}

@test "for vLLM it prints each GPU's NUMA node, or one where the step has cores" {
	gpu_node 2 4 1 6 '' "$(nvidia 44)" '' "$(nvidia 03)" '' "$(nvidia c4)" '' "$(nvidia 84)" >node.xml
	equal "$(pinfold plan --topology node.xml --numa-nodes)" '3 1 7 5'
	equal "$(pinfold plan --topology node.xml --numa-nodes --cores 0-5)" '0 0 0 0'
	gpu_node 1 4 1 6 '' "$(nvidia 81)$(nvidia 82)" '' "$(nvidia 01)$(nvidia 02)" >node.xml
	equal "$(pinfold plan --topology node.xml --numa-nodes)" '3 3 1 1'
	rejects excludes pinfold plan --topology node.xml --here
}

@test "it sets the GPU variables that gres.conf makes Slurm set" {
	needs_machines
	local gpus='Name=gpu File=/dev/dri/renderD[128-135]'
	third_task() { pinfold plan --conf slurm.conf --topology "$machines/tioga.xml" --pinfold gpu --json | jq -cS '.tasks[2].environment'; }
	site 'Sockets=1 CoresPerSocket=64 ThreadsPerCore=2 Gres=gpu:8' "$gpus"
	equal "$(third_task | jq -r '[.ROCR_VISIBLE_DEVICES, .CUDA_VISIBLE_DEVICES, .GPU_DEVICE_ORDINAL] | join(" ")')" '2 0 0'
	echo "$gpus Flags=amd_gpu_env" >gres.conf
	equal "$(third_task)" '{"ROCR_VISIBLE_DEVICES":"2"}'
	echo "$gpus Flags=no_gpu_env" >gres.conf
	equal "$(third_task)" '{}'
}

@test "on nodes shaped like real ones, tasks get the NICs of their GPUs' fabric, or none" {
	local nics=$project/tests/data/nics
	for topology in "$nics"/b200-{ib,roce}.xml; do equal "$(column environment.UCX_NET_DEVICES)" "$(echo mlx5_{0..7}:1)"; done
	for topology in "$nics"/{e810,ib-not-up-yet}.xml; do equal "$(column nics --pinfold cpu,nic | tr -d ' ')" ''; done
	topology=$nics/ethernet-25g.xml
	equal "$(column environment.UCX_NET_DEVICES | tr -d ' ')" ''
	topology=$nics/p5-efa.xml
	equal "$(column environment.FI_EFA_IFACE --pinfold cpu,nic | cut -d ' ' -f 1)" rdmap17s0,rdmap18s0,rdmap19s0,rdmap20s0
	equal "$(column environment.FI_EFA_IFACE | tr -d ' ')" ''
}

@test "it keeps to the NICs that the site lists in plugstack.conf" {
	topology=node.xml
	gpu_node 2 1 1 2 "$(nvidia 01)$(infiniband 02 0)$(infiniband 03 2)" "$(nvidia 81)$(infiniband 82 1)" >node.xml
	site 'Sockets=2 CoresPerSocket=2'
	equal "$(column environment.UCX_NET_DEVICES --conf slurm.conf)" 'mlx5_0:1,mlx5_2:1 mlx5_1:1'
	echo 'optional spank_pinfold.so nics=mlx5_0,mlx5_1' >plugstack.conf
	equal "$(column environment.UCX_NET_DEVICES --conf slurm.conf)" 'mlx5_0:1 mlx5_1:1'
}

@test "a storage NIC on a GPU's switch is left out only by the site's list" {
	topology=$project/tests/data/nics/storage-on-switch.xml
	site 'Sockets=2 CoresPerSocket=8'
	equal "$(column environment.UCX_NET_DEVICES --conf slurm.conf)" "mlx5_storage:1,$(echo mlx5_{0..7}:1)"
	echo "optional spank_pinfold.so nics=$(echo mlx5_{0..7} | tr ' ' ,)" >plugstack.conf
	equal "$(column environment.UCX_NET_DEVICES --conf slurm.conf)" "$(echo mlx5_{0..7}:1)"
}
