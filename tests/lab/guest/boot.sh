# shellcheck shell=bash
# The node's first script: prepares it, runs /lab/script on the second serial port, and writes
# "started" and then the script's exit status to the third.
export HOME=/root TERM=dumb
arguments=() shell='' plain=''
# shellcheck source=/dev/null
. /lab/settings
exec >/dev/ttyS1 2>&1
[ -n "$shell" ] || stty -F /dev/ttyS1 -onlcr
cd /tmp || exit

ip addr add 127.0.0.2/8 dev lo # Slurm resolves with AI_ADDRCONFIG, which ignores 127.0.0.1
# shellcheck source=/dev/null
[ ! -L /lab/slurm ] || . /lab/guest/own-slurm.sh
mkfifo /run/never
install -m 755 /lab/guest/probe /usr/local/bin/
cat >/lab/rc <<'RC'
. /lab/guest/devices.sh
. /lab/guest/cluster.sh
RC
# shellcheck source=/dev/null
. /lab/rc
make_gpus

install_pinfold() {
	if [ -f /lab/pinfold.deb ]; then
		dpkg -i /lab/pinfold.deb >/dev/null || return
	else
		rpm -i --nodeps /lab/pinfold.rpm || return # Debian's packages are not in rpm's database
	fi
	[ -z "$plain" ] || install /lab/plain.so "$(dpkg -L pinfold | grep task_cgroup_pinfold.so)"
}

echo started >/dev/ttyS2
# shellcheck source=/dev/null
install_pinfold && (. /lab/script "${arguments[@]}")
echo $? >/dev/ttyS2
[ -z "$shell" ] || TERM=vt100 setsid --ctty --wait bash --rcfile /lab/rc -i </dev/ttyS1
stty -F /dev/ttyS1 onlcr # waits for the port to drain
