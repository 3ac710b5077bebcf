#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# check --all, and --node with a list.
load helpers

right=$'Name=gpu File=/dev/nvidia[0-1] Cores=0-1\nName=gpu File=/dev/nvidia[2-3] Cores=2-3'

# fleet NODE_LINE...: a config with those lines from slurm.conf:8 on, and an empty folder for hardware.
fleet() {
	sed -i '8,$d' slurm.conf
	printf 'NodeName=%s\n' "$@" >>slurm.conf
	mkdir -p hardware
}

# hardware NAME DESCRIPTION [SOCKET_OF_GPU...]
hardware() {
	machine "$2" Package "${@:3}"
	sed -i -E 's/ local_memory="[0-9]*"//; s/type="NUMANode"/& local_memory="500000000"/' machine.xml
	mv machine.xml "hardware/$1.xml"
}

check_all() { pinfold check --all --conf slurm.conf --hardware hardware --release "$release" "$@"; }

# Each finding as CODE@NODES. The exit status must agree.
found() {
	local status=0
	"${@:-check_all}" --json >result || status=$?
	equal $status "$(jq '.findings | [length, 1] | min' result)" >&2 || echo 'wrong status'
	jq -r '[.findings[] | "\(.code)@\(.nodes)"] | join(" ")' result
}

@test "each kind is compared with its hardware, and the rest are named" {
	fleet "gpu[001-200] $full Gres=gpu:4" "cpu[1-9] $full" "big[1-2] Sockets=4 CoreSpecCount=4" \
		"gpu[201-210] $full Gres=gpu:4 Features=rack2 Weight=5"
	echo 'NodeName=gpu[001-210] Name=gpu File=/dev/nvidia[0-3] Cores=0-1' >gres.conf
	machine "$interleaved" Package 0 0 1 1
	node=gpu007 as_captured hardware/gpu007
	equal "$(found | tr ' ' '\n' | uniq | xargs)" 'wrong-cores@gpu[001-210] bad-reservation@big[1-2]'
	equal "$(jq -c '[.node_count, .kind_count, .with_hardware[].nodes, .without_hardware]' result)" \
		'[221,3,"gpu[001-210]",["cpu[1-9]","big[1-2]"]]'
	run -1 check_all
	[[ $output == 'gres.conf:1: gpu[001-210]: warning: Cores=0-1 is wrong'* ]]
	[[ $output == *'cpu[1-9]: no hardware for this kind'*'221 node(s) of 3 kind(s), for Slurm 22.05'* ]]

	apply_edits result
	equal "$(<gres.conf)" "${right//Name=/NodeName=gpu[001-210] Name=}"
	equal "$(found)" 'bad-reservation@big[1-2]'
}

@test "a node's own hardware goes before that of its kind, and its remedy changes no other node" {
	fleet "n[1-6] NodeAddr=10.0.0.[11-16] Port=[7001-7006] $full"
	hardware 'n[1-6]' "$interleaved"
	hardware 'n[2,4]' 'package:2 [numa] core:2 pu:1'
	equal "$(found)" 'smt-off@n[2,4]'
	apply_edits result
	equal "$(sed -n 8p slurm.conf)" "NodeName=n[1,3,5-6] NodeAddr=10.0.0.[11,13,15-16] Port=[7001,7003,7005-7006] $full"
	[[ $(sed -n 9p slurm.conf) == 'NodeName=n[2,4] NodeAddr=10.0.0.[12,14] Port=[7002,7004] '*ThreadsPerCore=1* ]]
	equal "$(found)" ''
}

@test "one node's hardware rewrites no line of nodes that were not seen" {
	fleet "n[1-6] $full"
	hardware n2 'package:2 [numa] core:2 pu:1'
	equal "$(found) $(jq -c '.findings[0].edits' result)" 'smt-off@n[1-6] []'
	says "^see with 'slurmd -C' that these nodes are all alike, and then write CPUs=4 "
}

@test "hardware with another name is for the node that it was made on" {
	fleet "a[1-2] $full" "b[1-2] Sockets=1 CoresPerSocket=4 RealMemory=400" 'c1 CPUs=2'
	pinfold capture hardware/fat --conf slurm.conf --node a2 --topology 'package:1 core:2 pu:2'
	hardware thin 'package:1 [numa] core:2 pu:1'
	cp hardware/thin.xml hardware/retired.xml
	sed -i '/<object type="Machine"/a <info name="HostName" value="b1.example.org"/>' hardware/thin.xml
	touch hardware/README
	equal "$(found)" 'wrong-geometry@a[1-2] wrong-geometry@b[1-2]'
	equal "$(jq -c '[.without_hardware, .unused_hardware]' result)" '[["c1"],["hardware/retired.xml"]]'
}

@test "a capture's moment is not applied to a new config" {
	local capture=$project/tests/data/capture-1
	mkdir hardware
	cp -r "$capture" hardware/n1
	cp "$capture"/*.conf .
	pinfold check --from hardware/n1 --conf slurm.conf | grep stale-geometry
	[[ $(found) != *stale* ]]
	[[ $(jq -c .with_hardware result) == *slurmctld* ]]
}

@test "one mistake on many lines is one finding" {
	fleet "n"{1..5}" $full RealMemory=9000" "m[1-3] $full TmpDisc=5" "k1 $full TmpDisc=7"
	hardware n1 "$interleaved"
	equal "$(found)" 'unknown-key@n[1-5],m[1-3],k1 memory-too-high@n[1-5]'
	equal "$(jq -c '[.findings[] | .lines[0].numbers, (.edits | length)]' result)" '["13-14",2,"8-12",0]'
	check_all | grep -x '  on each of: slurm.conf:8-12'
}

@test "a sound config without hardware has no finding, however it counts" {
	fleet "a[1-2] $full Gres=gpu:4" 'b1 CPUs=96' 'c1 Sockets=8 CoresPerSocket=8 ThreadsPerCore=2 CPUs=64 CoreSpecCount=8' \
		'd1 Boards=2 SocketsPerBoard=2 CoresPerSocket=3 CpuSpecList=0,6' e1
	echo "${right//Name=/NodeName=a[1-2] Name=}" >gres.conf
	for release in 22.05 24.11 25.11; do
		for word in config_overrides l3cache_as_socket numa_node_as_socket; do
			set_key slurm.conf SlurmdParameters=$word
			equal "$(found) $(jq -c '[.advice[].code]' result)" ' ["swap-unfenced"]'
		done
	done
	sed -i 's/Cores=2-3/Cores=2-4/' gres.conf
	equal "$(found)" 'cores-out-of-range@a[1-2]'
}

@test "many kinds that share a wrong line get one finding" {
	mapfile -t lines < <(seq -f "n%g $full Gres=gpu:4" 300 | awk '{ print $0, "RealMemory=" 1000 + NR }')
	fleet "${lines[@]}"
	echo 'Name=gpu File=/dev/nvidia[0-3] Cores=0-9' >gres.conf
	equal "$(found) $(jq -c '[.kind_count, .findings[0].edits]' result)" 'cores-out-of-range@n[1-300] [300,[]]'
}

@test "waivers hold for their own nodes" {
	fleet "n[1-4] $full" "login[1-2] $full"
	set_key cgroup.conf ConstrainCores=no
	echo 'cores-unfenced login[1-2] # no jobs here' >pinfold.ignore
	equal "$(found) $(jq -r '.ignored[].nodes' result)" 'cores-unfenced@n[1-4] login[1-2]'
	equal "$(found check_all --ignore cores-unfenced)" ''
}

@test "a list of nodes, with one machine for all of them" {
	fleet "n[01-20] $full"
	node='n[03-05],n09,n04' topology='package:2 core:2 pu:1'
	equal "$(found on_node check)" 'smt-off@n[03-05,09]'
	equal "$(found pinfold check --conf slurm.conf --node n01,n02) $(jq -r '.without_hardware[]' result)" ' n[01-02]'
	node='n[19-21]'
	rejects "defines node 'n21'" on_node check
	rejects 'are for one node' pinfold check --conf slurm.conf --node n01,n02 --node-faults
	rejects 'are for one node' check_all --node-faults
}

@test "absolute includes are found in the checkout" {
	mkdir -p checkout/slurm/nodes checkout/site
	fleet "n1 $full"
	printf 'Include %s\n' /no/etc/slurm/nodes/gpu.conf /no/etc/slurm.d/more.conf >>slurm.conf
	mv ./*.conf checkout/slurm/
	echo "NodeName=g[1-2] $full CoreSpecCount=9" >checkout/slurm/nodes/gpu.conf
	echo 'NodeName=more' >checkout/site/more.conf
	in_checkout() { pinfold check --all --conf checkout/slurm/slurm.conf "$@"; }
	rejects 'cannot open /no/etc/slurm/nodes/gpu.conf.*see --include-root' in_checkout
	rejects 'cannot open /no/etc/slurm.d/more.conf' in_checkout --include-root /no/etc/slurm
	equal "$(found in_checkout --include-root /no/etc/slurm/ --include-root /no/etc/slurm.d=checkout/site --include-root /no=/else)" \
		'bad-reservation@g[1-2]'
	equal "$(jq -c '[.findings[0].file, .node_count, .included_from_elsewhere]' result)" '["checkout/slurm/nodes/gpu.conf",4,[]]'
	rejects 'takes an absolute path' in_checkout --include-root etc

	sed -i "/gpu.conf/d; s,/no/etc/slurm.d,$PWD/checkout/site," checkout/slurm/slurm.conf
	in_checkout --include-root /etc/slurm | grep 'site/more.conf was read from this machine'
}

@test "a line of thousands of CPUs is checked or refused, and takes no time of note" {
	for count in 4096 4093 8192; do
		fleet "n1 CPUs=$count"
		equal "$(found) $(jq -c '[.advice[].code]' result)" ' ["swap-unfenced"]'
	done
	fleet 'n1 CoresPerSocket=4096'
	rejects 'slurm.conf:8: a level of the topology has 4096 parts' check_all
	fleet "n1 CPUs=8 CpuSpecList=$(yes 0-65535:2 | head -n 10000 | paste -sd,)"
	rejects 'slurm.conf:8: the list has more than the limit of 64 ranges with a step' check_all
}

@test "bad input for many nodes is named" {
	fleet
	sed -i '$d' slurm.conf
	rejects 'has no NodeName line' check_all
	fleet 'n1 Sockets=2 CoresPerSocket=6400'
	rejects 'slurm.conf:8: the node has more than the limit of 8192 CPUs' check_all
	fleet n1
	echo '<topology' >hardware/n1.xml
	rejects 'hardware/n1.xml: hwloc cannot load' check_all
	rm -r hardware
	rejects 'cannot open hardware: No such file' check_all
}

@test "all nodes at once get the findings that each gets alone" {
	local seed name lines
	pick() { picked=${*:RANDOM % $# + 1:1}; }
	alone() { on_node check --json | jq -r --arg node "$node" '.findings[] | "\($node) \(.code) \(.text)"'; }
	for seed in 1 2 3 4; do
		RANDOM=$seed lines=()
		: >gres.conf
		for name in a b c; do
			pick "$full" "$full RealMemory=9000" 'Sockets=2 CoresPerSocket=4' "$full CoreSpecCount=7"
			lines+=("${name}[1-2] $picked Gres=gpu:4")
			for node in $name{1,2}; do
				pick 0-1 0-1 0-3 1-2 4-7
				echo "NodeName=$node Name=gpu File=/dev/nvidia[0-3] Cores=$picked" >>gres.conf
			done
		done
		fleet "${lines[@]}"
		hardware 'a[1-2],b[1-2],c[1-2]' "$interleaved" 0 0 1 1
		topology=$(echo hardware/*.xml)
		for node in {a,b,c}{1,2}; do alone; done | sort -u >expected
		[ -s expected ]
		check_all --json | jq -r '.findings[] | . as $finding | .nodes | gsub("(?<name>.)\\[1-2]"; "\(.name)1,\(.name)2") |
			split(",")[] | "\(.) \($finding.code) \($finding.text)"' | sort | diff - expected
	done
}

@test "the brief form is the same on like nodes" {
	fleet "n1 $full RealMemory=9000" "n2 $full RealMemory=9500" "n3 $full"
	topology='package:2 [numa(memory=1000000000)] core:2 pu:2'
	brief() { node=$1 on_node check --brief || echo "status $?"; }
	equal "$(brief n1)" "$(brief n2)"
	[[ $(brief n1) == 'error: '*' [memory-too-high]'$'\n''1 kind(s) of finding (not checked: '*'status 1' ]]
	[[ $(brief n3) == '0 kind(s) of finding (not checked: '*')' ]]
}
