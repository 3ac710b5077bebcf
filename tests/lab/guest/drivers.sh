# shellcheck shell=bash
# Made-up files of NVIDIA's and AMD's drivers, laid over /proc and /sys. The device files have those drivers'
# numbers, and the kernel fences them as it would real ones, but nothing answers behind them.

MADE_UP=/run/made-up
covered=(/proc/driver /sys/bus/pci/devices /sys/bus/pci/drivers /sys/dev/char /sys/class)

cover_drivers() {
	local directory
	for directory in "${covered[@]}"; do mount -t tmpfs -o mode=755 made-up "$directory"; done
	mkdir -p $MADE_UP /dev/dri /dev/nvidia-caps
	cat >/usr/local/bin/opened <<'SCRIPT'
#!/bin/sh
# As probe, with the made-up devices that the kernel lets this process open.
while read -r key value; do [ "$key" != Cpus_allowed_list: ] || cpus=$value; done </proc/$$/status
for device in /dev/nvidia[0-9] /dev/nvidia-caps/* /dev/dri/*; do
	[ -c "$device" ] || continue
	true 2>/tmp/refusal-$$ <"$device"
	read -r refusal </tmp/refusal-$$
	case $refusal in *'not permitted') ;; *) open=$open${open:+,}$device ;; esac
done
echo "task=$SLURM_PROCID cpus=$cpus gpus=$open"
SCRIPT
	chmod 755 /usr/local/bin/opened
}

uncover_drivers() {
	umount -l "${covered[@]}"
	rm -rf $MADE_UP /dev/dri /dev/nvidia*
}

# add_pci_function ADDRESS SOCKET VENDOR CLASS
add_pci_function() {
	local function=$MADE_UP/pci/$1
	mkdir -p "$function"
	ln -s "$function" /sys/bus/pci/devices/
	echo "$2" >"$function/numa_node"
	echo "$(<"/sys/devices/system/node/node$2/cpulist")" >"$function/local_cpulist"
	echo "$3" >"$function/vendor"
	echo "$4" >"$function/class"
}

# add_nvidia ADDRESS SOCKET MINOR
add_nvidia() {
	add_pci_function "$1" "$2" 0x10de 0x030200
	mkdir -p "/proc/driver/nvidia/gpus/$1" /sys/bus/pci/drivers/nvidia
	printf 'Model: \t\t NVIDIA A100\nBus Location: \t %s\nDevice Minor: \t %s\n' "$1" "$3" >"/proc/driver/nvidia/gpus/$1/information"
	ln -s "$MADE_UP/pci/$1" /sys/bus/pci/drivers/nvidia/
	mknod -m 666 "/dev/nvidia$3" c 195 "$3"
}

# remove_nvidia ADDRESS MINOR
remove_nvidia() { rm -r {/proc/driver/nvidia/gpus,/sys/bus/pci/devices,/sys/bus/pci/drivers/nvidia}/"$1" "/dev/nvidia$2"; }

# add_mig_instance GPU_MINOR NUMBER: prints its three files, separated by commas.
add_mig_instance() {
	local minor=$((3 + 135 * $1 + 9 * $2)) files=/dev/nvidia$1 path
	mkdir -p "/proc/driver/nvidia/capabilities/gpu$1/mig/gi$2/ci0" /proc/driver/nvidia-caps
	for path in "gi$2" "gi$2/ci0"; do
		echo "DeviceFileMinor: $minor" >"/proc/driver/nvidia/capabilities/gpu$1/mig/$path/access"
		echo "gpu$1/$path/access $minor" >>/proc/driver/nvidia-caps/mig-minors
		mknod -m 666 /dev/nvidia-caps/nvidia-cap$minor c 236 $minor
		files+=,/dev/nvidia-caps/nvidia-cap$minor
		minor=$((minor + 1))
	done
	echo "$files"
}

# add_amd BUS SOCKET PARTITION MINOR: partition 0 is the GPU itself. Its library lists them in the order of these calls.
add_amd() {
	local address=0000:$1:00.0 directory=$MADE_UP/platform/amdgpu_xcp_$4/drm node=/sys/class/kfd/kfd/topology/nodes/$4
	if (($3 == 0)); then
		add_pci_function "$address" "$2" 0x1002 0x120000
		directory=$MADE_UP/pci/$address/drm
	fi
	mkdir -p "$directory/"{"renderD$4","card$(($4 - 128))"} "$node"
	ln -s "$directory/renderD$4" "/sys/dev/char/226:$4"
	ln -s "$directory/card$(($4 - 128))" "/sys/dev/char/226:$(($4 - 128))"
	mknod -m 666 "/dev/dri/renderD$4" c 226 "$4"
	printf 'location_id %d\ndomain 0\ndrm_render_minor %d\n' $((16#$1 << 8 | $3)) "$4" >"$node/properties"
	echo "$4 $2" >>$MADE_UP/rsmi
}
