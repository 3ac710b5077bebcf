# shellcheck shell=bash
# Writes hwloc XML for GPU nodes that large sites have described in their manuals.

# function_on BUS CLASS VENDOR [OS_DEVICE_NAME OS_DEVICE_TYPE]
function_on() {
	printf '<object type="PCIDev" pci_busid="0000:%s:00.0" pci_type="%s [%s:0001] [0000:0000] 00">' "$1" "$2" "$3"
	[ -z "${4:-}" ] || printf '<object type="OSDev" name="%s" osdev_type="%s"/>' "$4" "$5"
	printf '</object>'
}

nvidia() { function_on "$1" 0302 10de; }
amd() { function_on "$1" 1200 1002; }
slingshot() { function_on "$1" 0200 17db "hsn$2" 2; }
infiniband() { function_on "$1" 0207 15b3 "mlx5_$2" 3; }
ethernet() { function_on "$1" 0200 8086 "eno$2" 2; }

# A host bridge with these behind it.
bridge() { printf '<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[00-ff]">%s</object>' "$*"; }

# gpu_node SOCKETS NUMA_NODES_A_SOCKET CACHES_A_NUMA_NODE CORES_A_CACHE DEVICES...: one argument of devices for each
# NUMA node. hwloc writes the processors, with one thread a core, and the devices go in beside each NUMA node.
gpu_node() {
	local node=0 devices edits=()
	for devices in "${@:5}"; do
		[ -z "$devices" ] || edits+=(-e "/<object type=\"NUMANode\" os_index=\"$node\"/i $devices")
		node=$((node + 1))
	done
	lstopo-no-graphics -i "package:$1 group:$2 [numa] l3:$3 core:$4 pu:1" --of xml - | sed "${edits[@]}"
}
