#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
load helpers

verdict() { { on_node check --json || true; } | jq -c '[.findings[] | [.code, .remedy]]' && on_node map --json; }

@test "a config as sites write it reads like a clean one" {
	site 'Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 CoreSpecCount=1 Gres=gpu:3' $'Name=gpu File=/dev/nvidia[0-1] Cores=0,2\nName=gpu File=/dev/nvidia2 Cores=2-3'
	expected=$(verdict)
	[[ $expected == *wrong-cores* ]]

	mkdir parts
	cat >slurm.conf <<'CONF'
clustername=Lab   # Größe: 二
taskplugin = "task/cgroup_pinfold,task/affinity"
	SelectTypeParameters=cr_core_memory
SelectType=select/cons_tres
GresTypes=gpu,shard,mps,bandwidth
FutureKey=1
FutureName=x Size=2
nodename=default procs=8 corespersocket=9 realmemory=0x258
NodeName=DEFAULT CoresPerSocket=2 \ # the rest
	ThreadsPerCore=2
include parts/%c.conf
PartitionName=p Nodes=ALL TaskPlugin=none
CONF
	printf 'NodeName=n[02-10],n01 Sockets=1\nInclude nodes.conf' >parts/lab.conf
	echo 'NodeName=login,n[7,1,3-4] Gres="gpu:3,shard:6," Reason="a \# b" CoreSpecCount=1' >nodes.conf
	cat >gres.conf <<'CONF'
AutoDetect=nvml
NodeName=n[2-9] Name=gpu File=/dev/other
NodeName=n1 AutoDetect=off
NODENAME=n1 NAME=gpu TYPE=a100 FILE=/dev/nvidia[0-1], CPUs=[0,2] Links=0,-1 Flags=nvidia_gpu_env
Name=gpu Type=a100 Files=/dev/nvidia2 Cores=2-3,
Name=shard Count=6 File=/dev/nvidia0
Name=mps Count=100
Name=bandwidth Count=4G Flags=CountOnly
CONF
	printf 'constraincores=YES\nConstrainRAMSpace=true\nConstrainDevices=1\nMaxRAMPercent=99.5\nCgroupAutomount=yes' >cgroup.conf
	equal "$(verdict)" "$expected"
	sed -i 's/$/\r/' ./*.conf parts/*
	equal "$(verdict)" "$expected"
	mv nodes.conf parts/real && ln -s parts/real nodes.conf
	equal "$(verdict)" "$expected"
}

@test "SLURM_CONF and the only node are the defaults" {
	SLURM_CONF=slurm.conf pinfold check --topology "$topology"
	echo NodeName=n2 >>slurm.conf
	SLURM_CONF=slurm.conf rejects 'slurm.conf:9: .*choose one with --node' pinfold check --topology "$topology"
}

# bad FILE TEXT PATTERN: with that appended to the file, check is refused, and does not hang.
bad() {
	cp "$1" saved
	printf '%b\n' "$2" >>"$1"
	rejects "$3" timeout 120 "$PINFOLD" check --conf slurm.conf --node "${node:-n1}" --topology "$topology" --release "$release"
	mv saved "$1"
}

@test "a bad line gets its file and line" {
	bad slurm.conf 'what is this' "^pinfold: slurm.conf:9: expected Key=value at 'what is this'"
	bad slurm.conf 'Prolog=' 'slurm.conf:9: Prolog has no value'
	bad slurm.conf 'NodeName=n[1-3]' 'slurm.conf:9: node n1 is also defined at slurm.conf:8'
	bad slurm.conf 'NodeName=n[3-1]' 'slurm.conf:9: .* is not a list of names'
	bad slurm.conf 'NodeName=n2\xc2\xa0CPUs=1' 'slurm.conf:9: .* is not a list of names.* no-break space'
	bad slurm.conf 'NodeName=n2 CPUs=1\xc2\xa0Weight=1' 'slurm.conf:9: .* not a number.* no-break space'
	bad cgroup.conf 'ConstrainCores\xc2\xa0=yes' 'cgroup.conf:5: .* no-break space'
	bad gres.conf 'Name=gpu File=/dev/a Cores=0\xe2\x80\xaf' 'gres.conf:2: .* no-break space'
	bad slurm.conf 'NodeName=m[1-3] NodeHostname=h[1-2]' 'slurm.conf:9: NodeHostname has 2 names for 3 nodes'
	bad slurm.conf 'NodeName=n2 Weight=heavy' 'slurm.conf:9: Weight=heavy is not a number'
	bad slurm.conf 'NodeName=n[1' 'slurm.conf:9: .* is not a list of names'
	bad slurm.conf '\e[2Jx' 'slurm.conf:9: .*\\x1b\[2J'
	bad slurm.conf 'a\0b' 'slurm.conf:1: .*save it as plain UTF-8'
	bad cgroup.conf 'ConstrainCores=maybe' 'cgroup.conf:5: ConstrainCores=maybe is neither yes nor no'
	bad cgroup.conf 'MinRAMSpace=1 ConstrainCores=no' 'cgroup.conf:5: .*move ConstrainCores to a line of its own'
	bad cgroup.conf 'MaxRAMPercent=9,5' 'cgroup.conf:5: .*not a number'
	bad gres.conf 'Name=gpu File=/dev/a Cores=0–3' 'gres.conf:2: .* is not a number or a rising range'
	tr '\n' '\r' <"$project/etc/slurm.conf" >slurm.conf
	rejects 'slurm.conf:1: .*end in CR alone' clean
	site 'Sockets=two'
	rejects 'slurm.conf:8: Sockets=two is not a number' clean
	site "$full"
	rejects "slurm.conf:9: no NodeName line .* 'n9'" pinfold check --conf slurm.conf --node n9 --topology pu:1
	rejects 'cannot open nowhere.conf' pinfold check --conf nowhere.conf --topology pu:1
}

@test "names with text after a range, and with long numbers" {
	sed -i 's/NodeName=n1/NodeName=n[1-4]-ib,x[2024010101-2024010104],r[1-2]n[08-10]/' slurm.conf
	rejects 'slurm.conf:8: .*only from 23.11' clean
	release=24.11
	for node in n3-ib x2024010102 r2n09; do clean; done
	for node in n3 r2n9; do rejects 'no NodeName line' clean; done
}

@test "an Include that leads out of a linked directory" {
	mkdir -p real/etc
	tail -n 1 slurm.conf >real/nodes.conf
	sed -i '$c Include ../nodes.conf' slurm.conf
	mv ./*.conf real/etc
	ln -s real/etc link
	pinfold capture saved --conf link/slurm.conf --topology "$topology"
	pinfold check --from saved
}

@test "a finding about a line with a no-break space names it" {
	site "$full Gres=gpu:1" $'Name=gpu\xc2\xa0File=/dev/a'
	on_node check --json >result || true
	says 'no-break space'
}

@test "a topology may come from a pipe and have comments, and a config from a pipe is refused" {
	lstopo-no-graphics -i "$topology" --of xml - | sed '1a <!-- a node\nof rack 3 -->' >machine.xml
	equal "$(pinfold map --topology machine.xml --cores 3) $(pinfold map --topology <(cat machine.xml) --cores 3)" '3,7 3,7'
	rejects '/dev/fd/[0-9]* is a pipe' pinfold check --conf <(cat slurm.conf) --topology "$topology"
	mkfifo more.conf
	bad slurm.conf 'Include more.conf' 'slurm.conf:9: more.conf is a pipe'
}

@test "a file that is not there is named" {
	site "$full Gres=gpu:4"
	rm cgroup.conf gres.conf
	equal "$(codes_of on_node check)" 'cores-unfenced memory-unfenced gres-count'
	equal "$(jq -r '.findings[].text' result | grep -oP 'There is no \K\S+(?= beside slurm.conf$)' | xargs)" 'cgroup.conf cgroup.conf gres.conf'
}

@test "a missing or circular Include" {
	bad slurm.conf 'Include gone.conf' '^pinfold: slurm.conf:9: cannot open gone.conf'
	echo 'Include ./slurm.conf' >loop.conf
	bad slurm.conf 'Include loop.conf' '^pinfold: loop.conf:1: slurm.conf includes itself'
	bad slurm.conf 'Include *.conf' 'slurm.conf:9: Include takes one file name'
}

@test "input past a limit is refused at once" {
	bad slurm.conf 'NodeName=m[0-4000000000]' 'slurm.conf:9: .*limit of 65536'
	bad slurm.conf 'NodeName=a[1-9999]b[1-9999]' 'slurm.conf:9: .*limit of 1000000 hosts'
	bad gres.conf 'Name=gpu File=/dev/nvidia[0-9999]' 'gres.conf:2: .*limit of 4096 device files'
	bad gres.conf 'Name=gpu File=/dev/a Cores=0-4000000000' 'gres.conf:2: .*up to 65535'
	bad slurm.conf 'Include /dev/zero' 'slurm.conf:9: .*limit of 64 MiB'
	bad slurm.conf "A=$(head -c 1100000 /dev/zero | tr '\0' x)" 'slurm.conf:9: .*limit of 1 MiB'
	for level in {1..20}; do echo "Include deep$((level + 1))" >"deep$level"; done
	bad slurm.conf 'Include deep1' 'deep16:1: .*deeper than the limit of 16'
	for level in {1..9}; do yes "Include wide$((level + 1))" | head -n 9 >"wide$level"; done
	touch wide10
	bad slurm.conf 'Include wide1' 'limit of 10000 Include'
	seq -f 'K%.0f=1' 3000000 >keys
	bad slurm.conf 'Include keys' 'keys:.*limit of 10000 different keys'
	site 'Sockets=999 CoresPerSocket=999'
	rejects 'slurm.conf:8: .*limit of 65535 CPUs' clean
}
