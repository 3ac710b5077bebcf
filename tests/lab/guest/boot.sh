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
	[ ! -d /lab/sanitized ] || install_sanitized_plugin
}

# ASan must be loaded before Slurm's own code, and must find libstdc++ then. slurmstepd inherits both from slurmd, and tasks do not.
# Slurm never frees much of its memory.
install_sanitized_plugin() {
	install /lab/sanitized/task_cgroup_pinfold.so "$(dpkg -L pinfold | grep task_cgroup_pinfold.so)" || return
	mkdir -m 1777 /run/sanitizer
	install -D -m 644 /dev/stdin /etc/systemd/system/slurmd-.service.d/sanitized.conf <<-UNIT
		[Service]
		Environment=LD_PRELOAD=/lab/sanitized/libasan.so:libstdc++.so.6
		Environment=ASAN_OPTIONS=log_path=/run/sanitizer/report:detect_leaks=0:handle_abort=2:handle_sigill=2
	UNIT
	cp /etc/systemd/system/{slurmd-.service.d/sanitized.conf,slurmd.service.d/}
	systemctl daemon-reload
	{
		until has_sanitizer_report; do read -rt 1 <>/run/never; done
		end_with_sanitizer_report
	} &
}

has_sanitizer_report() { compgen -G '/run/sanitizer/*' >/dev/null; }

# A report ends its process, and Slurm would wait for that one without limit. So the first report ends the run.
end_with_sanitizer_report() {
	await grep -qr '^SUMMARY' /run/sanitizer
	echo "FAIL  a sanitizer's report" && head -n 40 /run/sanitizer/* | sed 's/^/      /'
	stty -F /dev/ttyS1 onlcr
	echo 1 >/dev/ttyS2
	echo o >/proc/sysrq-trigger
	sleep infinity
}

echo started >/dev/ttyS2
# shellcheck source=/dev/null
install_pinfold && (. /lab/script "${arguments[@]}")
status=$?
[ ! -d /run/sanitizer ] || cluster_down # the plugin's last calls count too
! has_sanitizer_report || wait
echo $status >/dev/ttyS2
[ -z "$shell" ] || TERM=vt100 setsid --ctty --wait bash --rcfile /lab/rc -i </dev/ttyS1
stty -F /dev/ttyS1 onlcr # waits for the port to drain
