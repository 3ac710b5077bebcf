# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jq and sh are in single quotes
# Six slurmd on the one node, each with an /etc/slurm of its own, looked at through clush.

# shellcheck source=tests/lab/manual.sh
. /project/tests/lab/manual.sh

# clush is the real one. In place of ssh, this gives the command that node's name and config.
stand_in_for_ssh() {
	cat >/usr/local/bin/ssh <<'SSH'
#!/bin/bash
while [[ $1 == -* ]]; do shift; done
export SLURMD_NODENAME=$1
exec unshare -m sh -c 'mount --bind "/etc/nodes/$SLURMD_NODENAME" /etc/slurm && exec sh -c "$0"' "${*:2}"
SSH
	chmod +x /usr/local/bin/ssh
}

start_slurmd_of() {
	systemd-run -q --collect --unit="slurmd-$1" -p Delegate=yes -p KillMode=process -p LimitNOFILE=1024 \
		-p BindPaths="/etc/nodes/$1:/etc/slurm" slurmd -D -N "$1"
}

all_are_idle() { [ "$(sinfo -ho '%t %N')" = "idle $NODES" ]; }

# n1 and n2 are healthy, and each of the others has a fault of its own.
start_six_nodes() {
	local node
	NODES='n[1-6]' GRES_CONF=$(</project/etc/gres.conf)
	cluster_down
	rm -rf /var/lib/slurm/slurmctld/* /var/lib/slurm/slurmd/* /etc/nodes
	write_conf
	for node in n{1..6}; do
		mkdir -p /var/lib/slurm/slurmd/"$node" /etc/nodes/"$node"
		cp /etc/slurm/*.conf /etc/nodes/"$node"
	done
	sed -i /ConstrainDevices/d /etc/nodes/n3/cgroup.conf
	sed -i s,task/cgroup_pinfold,task/cgroup, /etc/nodes/n4/slurm.conf
	sed -i 's/Cores=2-3/Cores=0-1/' /etc/nodes/n4/gres.conf
	systemctl start slurmctld
	await listening 6817
	for node in n{1..6}; do
		start_slurmd_of "$node"
		await listening $((6817 + ${node#n})) || fail "$(cat "/var/log/slurm/slurmd-$node.log")"
	done
	await all_are_idle || fail "$(sinfo -No '%N %t %100E')"
	systemctl stop slurmd-n5
	ssh n6 pinfold status >/dev/null # as its timer would
	sed -i s/ConstrainRAMSpace=yes/ConstrainRAMSpace=no/ /etc/nodes/n6/cgroup.conf
}

# The nodes of each block that clush prints, with the part of it that matches.
blocks_with() { awk -v wanted="$1" '/^n[0-9[]/ { nodes = $1; next } match($0, wanted) { print nodes, substr($0, RSTART, RLENGTH) }' | sort | xargs; }

case_clush_finds_the_odd_nodes() {
	local folded
	command -v clush >/dev/null || skip 'this node has no ClusterShell'
	trap 'systemctl stop "slurmd-n?.service"; rm /usr/local/bin/ssh; plain_gpus' EXIT
	disguise_gpus
	stand_in_for_ssh
	start_six_nodes

	folded=$(transcript monitor.md status)
	equal "$(blocks_with 'not running|needed for .*|not swap, devices|task/cgroup$' <<<"$folded")" \
		'n3 not swap, devices n4 task/cgroup n5 not running n6 needed for cgroup.conf'
	expect "$folded" '^n\[1-2\] \(2\)$'
	folded=$(transcript monitor.md brief)
	equal "$(blocks_with '[a-z-]+]$|^0 kind' <<<"$folded")" 'n3 devices-unfenced] n4 wrong-cores] n6 memory-unfenced] n[1-2,5] 0 kind'

	# n4's mistake again, from a checkout and one capture.
	mkdir -p /tmp/checkout && cd /tmp/checkout || return
	bash -e <(block check.md capture | sed s/gpu07/n1/g)
	cp /etc/slurm/{slurm,cgroup}.conf .
	sed 's/^Name/NodeName=n[1-3,5-6] &/' /etc/slurm/gres.conf >gres.conf
	sed -n 's/^Name/NodeName=n4 &/p' /etc/nodes/n4/gres.conf >n4.conf
	echo 'Include /etc/slurm/n4.conf' >>gres.conf
	mv hardware/n1 'hardware/n[1-6]'
	expect "$(bash <(block check.md hook) || echo "status $?")" 'status 1$'
	equal "$(bash <(block check.md hook | sed 's/$/ --json/') | jq -r '[.findings[] | .code, .nodes, .file] | join(" ")')" \
		'wrong-cores n4 n4.conf'
	rm -r /tmp/checkout
}
