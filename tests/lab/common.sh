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

# Whether tests/run was called with no argument.
sampling() { [ -n "${PINFOLD_SAMPLE:-}" ]; }

host_suite() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

install_packages() {
	[ "$(dpkg-query -W -f='${db:Status-Status}\n' "$@" 2>&1 | sort -u)" != installed ] || return 0
	progress "installing $*"
	quietly apt-get update
	DEBIAN_FRONTEND=noninteractive quietly apt-get install -y --no-install-recommends "$@"
}

install_lab_tools() {
	install_packages qemu-system-x86 mmdebstrap debian-archive-keyring e2fsprogs fdisk cpio rsync
}

install_build_tools() {
	install_packages g++ cmake ninja-build ccache pkgconf dpkg-dev file go-md2man libslurm-dev libhwloc-dev \
		libcgroup-dev libelf-dev libfmt-dev libcli11-dev nlohmann-json3-dev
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

# Makes a Debian root file system: bootstrap SUITE DIRECTORY PACKAGE...
bootstrap() {
	# An interrupted run leaves /proc, /sys and parts of /dev mounted in there.
	findmnt -rno TARGET | awk -v root="$2/" 'index($0, root) == 1' | xargs -r umount
	rm -rf --one-file-system "$2"
	quietly mmdebstrap --variant=apt --include="${*:3}" --dpkgopt=force-unsafe-io \
		--aptopt='Acquire::Check-Valid-Until "false"' --aptopt='Acquire::Check-Date "false"' \
		--setup-hook="mkdir -p \$1/etc/kernel/postinst.d \$1/etc/initramfs-tools" \
		--essential-hook="chroot \$1 dpkg-divert --quiet --rename /etc/kernel/postinst.d/initramfs-tools" \
		"$1" "$2"
}
