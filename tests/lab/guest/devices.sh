# shellcheck shell=bash
# The node's stand-in hardware.

# Makes /dev/gpuN, open to everyone, for each NVMe controller that stands in for a GPU.
make_gpus() {
	local controller name major minor
	for controller in /sys/class/nvme/nvme*; do
		read -r name <"$controller/serial"
		[[ $name == gpu* ]] || continue
		IFS=: read -r major minor <"$controller/dev"
		rm -f "/dev/$name"
		mknod -m 666 "/dev/$name" c "$major" "$minor"
	done
}

# Prints the sysfs directory of a stand-in's PCI function.
pci_function() {
	local serial
	serial=$(grep -l "^$1" /sys/class/nvme/nvme*/serial)
	readlink -f "${serial%/*}/device"
}

# Makes sysfs call the stand-ins NVIDIA 3D controllers, until plain_gpus.
disguise_gpus() {
	local gpu
	echo 0x030200 >/run/class
	echo 0x10de >/run/vendor
	for gpu in /dev/gpu?; do
		gpu=$(pci_function "${gpu#/dev/}")
		mount --bind /run/class "$gpu/class"
		mount --bind /run/vendor "$gpu/vendor"
	done
}

plain_gpus() { awk '$2 ~ "^/sys/devices/pci" { print $2 }' /proc/mounts | xargs -r umount; }

# QEMU has no frequency scaling, so this gives each CPU the files that Slurm writes, until no_cpufreq.
fake_cpufreq() {
	local cpu real
	for cpu in /sys/devices/system/cpu/cpu[0-9]*; do
		real=/run/real-cpu/${cpu##*/}
		mkdir -p "$real"
		mount --bind "$cpu" "$real"
		mount --make-private "$real"
		mount -t tmpfs cpufreq "$cpu"
		ln -s "$real"/* "$cpu"
		[ ! -L "$cpu/cpu_capacity" ] || cp --remove-destination "$real/cpu_capacity" "$cpu" # pinfold follows no final link
		mkdir "$cpu/cpufreq"
		echo 'ondemand performance userspace' >"$cpu/cpufreq/scaling_available_governors"
		echo '1000000 2000000 3000000' >"$cpu/cpufreq/scaling_available_frequencies"
		echo ondemand >"$cpu/cpufreq/scaling_governor"
		echo 1000000 | tee "$cpu"/cpufreq/scaling_{min_freq,cur_freq,setspeed} >/dev/null
		echo 3000000 >"$cpu/cpufreq/scaling_max_freq"
	done
}

no_cpufreq() { awk '$1 == "cpufreq" { print $2 }' /proc/mounts | xargs -r umount; }

# set_online 0|1 CPU...
set_online() {
	local cpu
	for cpu in "${@:2}"; do echo "$1" >"/sys/devices/system/cpu/cpu$cpu/online"; done
}
