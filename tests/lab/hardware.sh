# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # vm sets the variables, and reads the results
# The machines that `vm` boots. describe_pc and describe_arm each set `qemu`, the command; `tables`, for acpi.sh;
# `main_bus`; and `serial_port`, the device that the kernel calls ttyS.

# "SOCKET CORE THREAD" for each CPU, in the order of the kernel's numbers.
cpus_in_kernel_order() {
	local cpu order
	case $numbering in
	identity) order=("-k1,1n" "-k2,2n" "-k3,3n") ;;
	linear) order=("-k3,3n" "-k1,1n" "-k2,2n") ;;
	interleaved) order=("-k3,3n" "-k2,2n" "-k1,1n") ;;
	esac
	for ((cpu = 0; cpu < sockets * cores * threads; cpu++)); do
		echo $((cpu / threads / cores)) $((cpu / threads % cores)) $((cpu % threads))
	done | sort "${order[@]}"
}

# numa_node_of SOCKET CORE
numa_node_of() { echo $(($1 * nodes + $2 * nodes / cores)); }

# add_numa_node NUMBER MIB [MORE_OPTIONS]
add_numa_node() { qemu+=(-object "memory-backend-ram,id=m$1,size=$2M" -numa "node,nodeid=$1,memdev=m$1${3:-}"); }

# Each cache has a PCI root of its own. As on EPYC, their bus numbers fall as a socket's cores rise.
bus_beside() { echo $((32 + 16 * ($1 / dies * dies + dies - 1 - $1 % dies))); }

describe_pc() {
	local node l3 place mib=$((sockets * nodes * node_mib + ${#gpus[@]} * gpu_mib)) first_mib
	# Emulation uses one thread: with several, the kernel can crash as it patches its own code.
	qemu=(qemu-system-x86_64 -accel "tcg,thread=single" -cpu Nehalem)
	if [ -n "$count" ]; then
		qemu+=(-icount "shift=0,sleep=off")
	elif [ -w /dev/kvm ] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
		qemu=(qemu-system-x86_64 -accel kvm -cpu "host,topoext=on")
	fi
	# QEMU gives each die an L3 cache.
	qemu+=(-m "${mib}M" -smp "$((sockets * cores * threads)),sockets=$sockets,dies=$dies,cores=$((cores / dies)),threads=$threads")
	tables=(apic) main_bus=pci.0 serial_port=isa-serial
	((gpu_mib == 0)) || tables+=(srat_of_grace slit_of_grace)

	# Where GPUs have memory, QEMU counts it with the first node's, and our SRAT says whose it is.
	first_mib=$((node_mib + ${#gpus[@]} * gpu_mib))
	for ((node = 0; node < sockets * nodes; node++)); do add_numa_node $node $((node == 0 ? first_mib : node_mib)); done
	for ((l3 = 0; l3 < sockets * dies; l3++)); do
		node=$((l3 / caches)) place=socket-id=$((l3 / dies))
		((dies == 1)) || place+=,die-id=$((l3 % dies))
		qemu+=(-numa "cpu,node-id=$node,$place" -device "pxb,id=beside$l3,bus=pci.0,bus_nr=$(bus_beside $l3),numa_node=$node")
	done
}

# The kernel reads ACPI only when UEFI has started it. QEMU's CPUs are all alike, and our PPTT gives them their places.
describe_arm() {
	local socket core node l3 cpu=0 cpus=()
	qemu=("${arm_emulator[@]}" -bios /usr/share/qemu-efi-aarch64/QEMU_EFI.fd -boot "menu=on,splash-time=0")
	qemu+=(-m "$((sockets * nodes * node_mib))M" -smp $((sockets * cores * threads)))
	tables=(pptt srat_of_arm) main_bus=pcie.0 serial_port=pci-serial,bus=pcie.0

	while read -r socket core _; do
		node=$(numa_node_of "$socket" "$core")
		cpus[node]+=,cpus=$((cpu++))
	done < <(cpus_in_kernel_order)
	for node in "${!cpus[@]}"; do add_numa_node "$node" "$node_mib" "${cpus[node]}"; done
	for ((l3 = 0; l3 < sockets * dies; l3++)); do
		qemu+=(-device "pxb-pcie,id=root$l3,bus=pcie.0,bus_nr=$(bus_beside $l3),numa_node=$((l3 / caches))")
		qemu+=(-device "pci-bridge,id=beside$l3,bus=root$l3,chassis_nr=$((l3 + 1)),shpc=off")
	done
}

# An NVMe controller stands in for a GPU: a PCI function beside one cache, with a character device.
add_gpus_and_nics() {
	local gpu l3 slot=1
	for gpu in "${!gpus[@]}"; do
		qemu+=(-device "nvme,serial=gpu$gpu,bus=beside${gpus[gpu]},addr=$((slot++)),max_ioqpairs=1")
	done
	for l3 in "${nics[@]}"; do qemu+=(-device "virtio-net-pci,bus=beside$l3,addr=$((slot++)),romfile="); done
}
