# shellcheck shell=bash
# shellcheck disable=SC2154 # vm sets the variables
# The ACPI tables that describe what QEMU's options cannot. The kernel takes them from an initrd. Each function
# that is named for a table prints it, for the machine that the variables of `vm` describe.
#   apic   a PC's CPUs, in the order in which the kernel is to number them
#   pptt   the sockets, caches, cores and threads of an Arm machine
#   srat   the NUMA nodes
#   slit   the distances between those
readonly HEADER_BYTES=36 MIB=$((1 << 20))

# put WIDTH VALUE...: appends little-endian numbers to `bytes`.
put() {
	local value at
	for value in "${@:2}"; do
		for ((at = 0; at < $1; at++)); do bytes+=($((value >> 8 * at & 255))); done
	done
}

put_text() {
	local at code
	for ((at = 0; at < ${#1}; at++)); do
		printf -v code %d "'${1:at:1}"
		put 1 "$code"
	done
}

# print_table SIGNATURE REVISION: puts a header before `bytes`. With the OEM names of QEMU's own table and a higher
# OEM revision, the kernel takes this one.
print_table() {
	local body=("${bytes[@]}") byte sum=0
	bytes=()
	put_text "$1" && put 4 $((HEADER_BYTES + ${#body[@]})) && put 1 "$2" 0
	put_text 'BOCHS BXPC    ' && put 4 9 && put_text BXPC && put 4 1
	bytes+=("${body[@]}")
	for byte in "${bytes[@]}"; do sum=$((sum + byte)); done
	bytes[9]=$((-sum & 255))
	printf %b "$(printf '\\x%02x' "${bytes[@]}")"
}

# apic_id SOCKET CORE THREAD
apic_id() {
	local thread_bits core_bits
	for ((thread_bits = 0; 1 << thread_bits < threads; thread_bits++)); do :; done
	for ((core_bits = 0; 1 << core_bits < cores; core_bits++)); do :; done
	echo $((($1 << core_bits | $2) << thread_bits | $3))
}

apic() {
	local socket core thread irq
	put 4 0xFEE00000 1
	while read -r socket core thread; do
		put 1 0 8 $(((socket * cores + core) * threads + thread)) "$(apic_id "$socket" "$core" "$thread")" && put 4 1
	done < <(cpus_in_kernel_order)
	put 1 1 12 0 0 && put 4 0xFEC00000 0 # the I/O APIC
	put 1 2 10 0 0 && put 4 2 && put 2 0 # interrupt overrides
	for irq in 5 9 10 11; do put 1 2 10 0 "$irq" && put 4 "$irq" && put 2 0xD; done
	put 1 4 6 0xFF 0 0 1 # NMI
	print_table APIC 1
}

# The PPTT's entries name each other by their offsets. These two leave that of the new one in `entry`.
# put_cache data|instruction|unified KIB NEXT_LEVEL
put_cache() {
	local -A attributes=([data]=0x02 [instruction]=0x06 [unified]=0x0A)
	entry=$((HEADER_BYTES + ${#bytes[@]}))
	put 1 1 24 0 0 && put 4 0x7F "$3" $(($2 << 10)) $(($2 * 2)) && put 1 8 "${attributes[$1]}" && put 2 64
}

# put_processor FLAGS PARENT ID [CACHE...]
put_processor() {
	local own_caches=("${@:4}")
	entry=$((HEADER_BYTES + ${#bytes[@]}))
	put 1 0 $((20 + 4 * ${#own_caches[@]})) 0 0 && put 4 "${@:1:3}" ${#own_caches[@]} "${own_caches[@]}"
}

pptt() {
	local -r package_flags=0x3 core_flags=0xA thread_flags=0xE
	local socket core thread l3 l2_entry l3_entry l1_entries=() cpu=0
	local -A entries
	put_cache unified 4096 0 && l3_entry=$entry
	put_cache unified 512 0 && l2_entry=$entry
	put_cache data 64 "$l2_entry" && l1_entries+=("$entry")
	put_cache instruction 64 "$l2_entry" && l1_entries+=("$entry")
	while read -r socket core thread; do
		l3=$socket/$((core * dies / cores))
		[ -n "${entries[$socket]:-}" ] || { put_processor $package_flags 0 "$socket" && entries[$socket]=$entry; }
		[ -n "${entries[$l3]:-}" ] || { put_processor 0 "${entries[$socket]}" 0 "$l3_entry" && entries[$l3]=$entry; }
		if ((threads == 1)); then
			put_processor $core_flags "${entries[$l3]}" $cpu "${l1_entries[@]}"
		else
			((thread > 0)) || { put_processor 0 "${entries[$l3]}" 0 "${l1_entries[@]}" && entries[$l3/$core]=$entry; }
			put_processor $thread_flags "${entries[$l3/$core]}" $cpu
		fi
		cpu=$((cpu + 1))
	done < <(cpus_in_kernel_order)
	print_table PPTT 2
}

readonly FIXED=1 REMOVABLE=3

# put_memory NODE MIB FLAGS: from `address` on.
put_memory() {
	put 1 1 40 && put 4 "$1" && put 2 0 && put 8 "$address" $(($2 * MIB)) && put 4 0 "$3" 0 0
	address=$((address + $2 * MIB))
}

# UEFI lists its flash, which lies below the memory, as memory too. Unless that is on a node, the kernel gives NUMA up.
srat_of_arm() {
	local -r below_memory_mib=1024
	local socket core node cpu=0 address=0
	put 4 1 0 0
	while read -r socket core _; do
		put 1 3 18 && put 4 "$(numa_node_of "$socket" "$core")" $((cpu++)) 1 0
	done < <(cpus_in_kernel_order)
	put_memory 0 $((below_memory_mib + node_mib)) $FIXED
	for ((node = 1; node < sockets * nodes; node++)); do put_memory $node "$node_mib" $FIXED; done
	print_table SRAT 3
}

# Grace numbers the sockets' NUMA nodes first. Each GPU then has eight: one for its memory, and seven that stay empty
# unless MIG uses them.
readonly NODES_OF_A_GPU=8

srat_of_grace() {
	local socket core thread gpu node first address=0
	put 4 1 0 0
	while read -r socket core thread; do
		put 1 0 16 "$socket" "$(apic_id "$socket" "$core" "$thread")" && put 4 1 0 0
	done < <(cpus_in_kernel_order)
	# The firmware keeps pages at both ends of the memory, so the GPUs' lies in the middle.
	put_memory 0 "$node_mib" $FIXED
	for gpu in "${!gpus[@]}"; do
		first=$((sockets + gpu * NODES_OF_A_GPU))
		put_memory $first "$gpu_mib" $REMOVABLE
		for ((node = first; node < first + NODES_OF_A_GPU; node++)); do
			put 1 5 32 0 0 && put 4 $node && put_text GPU_____ && put 4 $node 0 1 0 # a generic initiator
		done
	done
	for ((socket = 1; socket < sockets; socket++)); do put_memory $socket "$node_mib" $FIXED; done
	print_table SRAT 1
}

slit_of_grace() {
	local count=$((sockets + ${#gpus[@]} * NODES_OF_A_GPU)) from to low high gpu
	put 8 $count
	for ((from = 0; from < count; from++)); do
		for ((to = 0; to < count; to++)); do
			low=$((from < to ? from : to)) high=$((from < to ? to : from))
			gpu=$(((high - sockets) / NODES_OF_A_GPU))
			if ((low == high)); then
				put 1 10
			elif ((high < sockets)); then
				put 1 40
			elif ((low < sockets)); then
				put 1 $((gpus[gpu] == low ? 80 : 120))
			else
				put 1 $((low >= sockets + gpu * NODES_OF_A_GPU ? 11 : 40))
			fi
		done
	done
	print_table SLIT 1
}

# make_initrd FILE TABLE...
make_initrd() {
	local folder=$1.d/kernel/firmware/acpi table bytes entry
	mkdir -p "$folder"
	for table in "${@:2}"; do
		bytes=()
		"$table" >"$folder/$table.aml"
	done
	(cd "$1.d" && find kernel | cpio --quiet -o -H newc) >"$1"
}
