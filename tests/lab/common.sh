# shellcheck shell=bash
# Shared by the scripts that run on the host. None of them starts Slurm or touches a cgroup there.

project=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
cache=${PINFOLD_LAB_CACHE:-/var/cache/pinfold-lab}
export project cache
# shellcheck source=tests/lab/manual.sh
. "$project/tests/lab/manual.sh"

# The exit status for "cannot run here, and that is no failure".
readonly SKIPPED=77
export SKIPPED

progress() { printf '[%02d:%02d] %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$*" >&2; }

die() {
	echo "${0##*/}: $*" >&2
	exit 2
}

# Prints the comment at the top of the calling script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

# Installing packages and building root file systems both need root.
become_root() {
	((EUID == 0)) || exec sudo --preserve-env=PINFOLD_LAB_CACHE,PINFOLD_SLURM_SOURCE,PINFOLD_SLURM_PREFIX "$0" "$@"
}

check_suite() {
	case $1 in
	bookworm | trixie | sid) ;;
	*) die "unknown Debian suite '$1': use bookworm (Slurm 22.05), trixie (24.11) or sid (26.05)" ;;
	esac
}

# Whether this is the quick run of tests/run, or `more`.
sampling() { [ -n "${PINFOLD_SAMPLE:-}" ]; }

host_suite() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

# Parts run side by side, and apt takes one caller at a time.
install_packages() (
	are_installed() { [ "$(dpkg-query -W -f='${db:Status-Status}\n' "$@" 2>&1 | sort -u)" = installed ]; }
	! are_installed "$@" || return 0
	lock apt
	! are_installed "$@" || return 0
	progress "installing $*"
	quietly apt-get update
	DEBIAN_FRONTEND=noninteractive quietly apt-get install -y --no-install-recommends "$@"
)

install_lab_tools() {
	install_packages qemu-system-x86 mmdebstrap debian-archive-keyring e2fsprogs fdisk cpio rsync
}

install_arm_tools() { install_packages qemu-system-arm qemu-efi-aarch64 qemu-user g++-aarch64-linux-gnu; }

# shellcheck disable=SC2034 # for the scripts that boot an Arm node
arm_emulator=(qemu-system-aarch64 -machine "virt,gic-version=3" -accel "tcg,thread=single" -cpu neoverse-n1)

# What a build with its tests needs.
install_build_tools() {
	install_packages g++ cmake ninja-build make ccache pkgconf dpkg-dev file go-md2man libslurm-dev libhwloc-dev \
		libcgroup-dev libelf-dev libfmt-dev libcli11-dev nlohmann-json3-dev \
		libgmock-dev libbenchmark-dev hwloc-nox bats jq time rpm bzip2
}

# Runs a command and shows its output only if it fails.
quietly() {
	local output status=0
	output=$("$@" 2>&1) || status=$?
	((status == 0)) || echo "$output" >&2
	return $status
}

# Holds a lock until the script ends, so that parallel runs prepare a thing once.
lock() {
	mkdir -p "$cache"
	exec 9>"$cache/$1.lock"
	flock 9
}

# A machine's clock may be far from that of the archive.
any_date=(--aptopt='Acquire::Check-Valid-Until "false"' --aptopt='Acquire::Check-Date "false"')

# Makes a Debian root file system: bootstrap SUITE DIRECTORY PACKAGE...
bootstrap() {
	# An interrupted run leaves /proc, /sys and parts of /dev mounted in there.
	findmnt -rno TARGET | awk -v root="$2/" 'index($0, root) == 1' | xargs -r umount
	rm -rf --one-file-system "$2"
	quietly mmdebstrap --variant=apt --include="${*:3}" --dpkgopt=force-unsafe-io "${any_date[@]}" \
		--setup-hook="mkdir -p \$1/etc/kernel/postinst.d \$1/etc/initramfs-tools" \
		--essential-hook="chroot \$1 dpkg-divert --quiet --rename /etc/kernel/postinst.d/initramfs-tools" \
		"$1" "$2"
}

# Unpacks Debian's packages for 64-bit Arm, and runs none of their scripts. The packages stay in its /packages.
# usage: unpack_for_arm SUITE DIRECTORY PACKAGE...
unpack_for_arm() {
	local packages=("${@:3}")
	local includes=("${packages[@]/#/--include=}") # one each, as a pattern of apt's must stand alone
	rm -rf --one-file-system "$2"
	# shellcheck disable=SC2016 # for mmdebstrap's shell
	quietly mmdebstrap --variant=extract --architectures=arm64 "${includes[@]}" "${any_date[@]}" \
		--setup-hook='for name in bin sbin lib; do mkdir -p "$1/usr/$name" && ln -s usr/$name "$1/$name"; done' \
		--extract-hook='mkdir "$1/packages" && ln "$1"/var/cache/apt/archives/*.deb "$1/packages"' "$1" "$2"
}

# Reads what ldd prints, and lists the libraries that a node may lack.
beyond_libc() { awk '$3 ~ /^\// && $1 !~ /^lib(c|m)\.so/ { print $3 }'; }

# The targets that the packages hold.
# shellcheck disable=SC2034 # for the scripts that build
products=(pinfold man task_cgroup_pinfold spank_pinfold spank_pinfold_slurmd spank_pinfold_stepd)

# configure DIRECTORY OPTION...: a build on this machine, with the tests and with the source of its own libslurm.
configure() {
	install_build_tools
	"$project/tests/lab/slurm-source"
	quietly cmake -S "$project" -B "$1" -G Ninja -DBUILD_TESTING=ON -DPINFOLD_WERROR=ON \
		-DSLURM_SOURCE="$cache/$(host_suite)/slurm" "${@:2}"
}

# package_for_node DIRECTORY RESULT CPACK_OPTION...: leaves the package of such a build where `vm` looks for it.
package_for_node() {
	rm -rf "$1"/pinfold_*.deb "$2"
	quietly cpack --config "$1/CPackConfig.cmake" -G DEB -B "$1" -D CPACK_COMPONENTS_ALL=node \
		-D CPACK_DEBIAN_PACKAGE_SHLIBDEPS=OFF "${@:3}"
	install -D -m 644 "$1"/pinfold_*.deb "$2/pinfold.deb"
}
