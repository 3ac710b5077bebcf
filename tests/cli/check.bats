#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# check: the fences and the node line.
load helpers

@test "right configs get no finding, with stock task/cgroup or with ours" {
	site "$full Gres=gpu:4" "$(cat "$project/etc/gres.conf")"
	for release in 22.05 23.02 23.11 24.05 24.11 25.05 25.11 26.05; do clean; done
	sed -i 's/cgroup_pinfold/cgroup/' slurm.conf
	clean
	for line in CPUs=8 CPUs=4 'Sockets=2 CoresPerSocket=2' 'CPUs=4 Sockets=2 CoresPerSocket=2 ThreadsPerCore=2' \
		'Sockets=1 CoresPerSocket=2 ThreadsPerCore=2' 'Boards=2 SocketsPerBoard=1 CoresPerSocket=2 ThreadsPerCore=2' "$full CpuSpecList=0-1"; do
		site "$line"
		clean
	done
	site CPUs=64
	echo SlurmdParameters=config_overrides >>slurm.conf
	clean
}

@test "fences that are off" {
	site "$full Gres=gpu:1" 'Name=gpu File=/dev/nvidia0'
	sed -i /ConstrainDevices/d cgroup.conf
	finds warning:devices-unfenced cgroup.conf:4 ConstrainDevices=yes
	sed -i 's/Cores=yes/Cores=no/' cgroup.conf
	finds warning:cores-unfenced cgroup.conf:2 ConstrainCores=yes
	sed -i 's/Space=yes/Space=0/' cgroup.conf
	finds warning:memory-unfenced cgroup.conf:3
	follow_fix cgroup.conf
	set_key slurm.conf TaskPlugin=task/affinity
	finds error:task-plugin-missing slurm.conf:2
	follow_fix slurm.conf
	set_key slurm.conf SelectTypeParameters=CR_CPU,CR_LLN
	clean
	release=24.11
	finds error:memory-unscheduled slurm.conf:6
	says 'write SelectTypeParameters=CR_CPU_Memory,CR_LLN,'
	follow_fix slurm.conf
	set_key slurm.conf TaskPlugin=task/none,task/cgroup
	finds error:task-plugin-missing slurm.conf:2
	follow_fix slurm.conf
}

@test "the fix that schedules memory names all that jobs then need" {
	release=24.11
	set_key slurm.conf SelectType=select/linear
	sed -i /SelectTypeParameters/d slurm.conf
	finds memory-unscheduled slurm.conf:8
	says '^write SelectTypeParameters=CR_Memory,'

	site "$full"
	set_key slurm.conf SelectTypeParameters=CR_Core
	finds memory-unscheduled slurm.conf:6
	says '^see that DefMemPerCPU= .* write SelectTypeParameters=CR_Core_Memory,'
	sed -i 's/RealMemory=600/Weight=1/' slurm.conf
	finds memory-unscheduled slurm.conf:6
	says '^give n1 a RealMemory=.* DefMemPerCPU='
}

@test "RealMemory that is absent, or more than the machine has" {
	topology='package:2 [numa(memory=5242880000)] core:2 pu:2'
	sed -i 's/RealMemory=600/Weight=1/' slurm.conf
	finds error:memory-unset slurm.conf:8 "NodeName=n1 $full RealMemory=9900"
	site "$full RealMemory=10000"
	clean
	site "$full RealMemory=10001"
	finds error:memory-too-high slurm.conf:8 "NodeName=n1 $full RealMemory=9900"
	site "$full RealMemory=11000 State=CLOUD"
	clean
	site "$full RealMemory=12000"
	echo SlurmctldParameters=node_reg_mem_percent=80 >>slurm.conf
	clean
	topology=$interleaved
	site "$full RealMemory=900000"
	on_node check | grep 'not checked: .*memory'
}

@test "a node line with the wrong geometry" {
	for line in 'CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=1' 'Procs=16' 'Sockets=1 CoresPerSocket=4 ThreadsPerCore=2'; do
		site "$line"
		on_node check --json >found || true
		corrected=$(jq -r '.findings[0].corrected_lines[0]' found)
		equal "$(tr ' ' '\n' <<<"$corrected" | sort | xargs)" 'Boards=1 CPUs=8 CoresPerSocket=2 NodeName=n1 SocketsPerBoard=2 ThreadsPerCore=2'
		finds wrong-geometry slurm.conf:8 "$corrected"
	done
}

@test "CPUs= that fits no product of its line, which needs no hardware" {
	site 'CPUs=16 Sockets=2 CoresPerSocket=2 ThreadsPerCore=1'
	release=24.11 finds warning:settings-conflict slurm.conf:8
	says '^CPUs=16 .* gives the node 4 CPUs$'
	for keys in 'CPUs=32 Sockets=1 CoresPerSocket=16' 'Procs=3 CoresPerSocket=2'; do
		site "$keys"
		equal "$(codes_of pinfold check --all --conf slurm.conf --release 23.02)" settings-conflict
	done
	site 'CPUs=32 CoresPerSocket=16'
	pinfold check --all --conf slurm.conf --release 23.02
}

@test "one thread a core on a machine with SMT, before the release that skips the other" {
	site 'Sockets=2 CoresPerSocket=2 ThreadsPerCore=1'
	release=23.11
	clean
	release=23.02
	finds warning:wrong-geometry slurm.conf:8 'NodeName=n1 SocketsPerBoard=2 CoresPerSocket=2 ThreadsPerCore=2 CPUs=4 Boards=1'
}

@test "SMT off on one node changes the line of that node alone" {
	topology='package:2 core:2 pu:1' node=gpu007
	sed -i "\$c NodeName=gpu[001-200] NodeAddr=10.0.0.[1-200] Port=7001-7200 \\\\\n $full" slurm.conf
	finds smt-off slurm.conf:8 "NodeName=gpu[001-006,008-200] NodeAddr=10.0.0.[1-6,8-200] Port=[7001-7006,7008-7200] $full
NodeName=gpu007 NodeAddr=10.0.0.7 Port=7007 SocketsPerBoard=2 CoresPerSocket=2 ThreadsPerCore=1 CPUs=4 Boards=1"
	says 'Turn SMT on'
	topology=$interleaved node=gpu008
	clean
}

@test "CPUs offline" {
	lstopo-no-graphics -i "$interleaved" --restrict 0x33 --of xml - | sed '0,/complete_cpuset="[^"]*"/s//complete_cpuset="0x000000ff"/' >offline.xml
	topology=offline.xml
	finds cpus-offline slurm.conf:8
	lstopo-no-graphics -i "$interleaved" --restrict 0x7f --of xml - | sed '0,/complete_cpuset="[^"]*"/s//complete_cpuset="0x000000ff"/' >offline.xml
	site "$full Gres=gpu:4" "$(<"$project/etc/gres.conf")"
	for release in 22.05 24.11; do finds cpus-offline slurm.conf:8; done
	says '^CPU 7 is offline'
	rejects 'no Cores= can be given, since CPU 7 is offline' on_node map --gres
}

@test "efficiency cores that the line counts" {
	topology=hybrid.xml release=24.11
	lstopo-no-graphics -i 'package:1 core:4 pu:2' --restrict 0x5f --of xml - |
		sed 's|</topology>|<cpukind cpuset="0x0f"><info name="CoreType" value="IntelCore"/></cpukind>&|' >$topology
	site CPUs=6
	finds error:wrong-geometry slurm.conf:9 SlurmdParameters=allow_ecores
	says '2 efficiency cores'

	site CPUs=6
	echo NodeName=n2 >>slurm.conf
	finds wrong-geometry slurm.conf:10
	says "once every node's line fits it"
	release=25.11
	finds wrong-geometry slurm.conf:8 'NodeName=n1 CPUs=6 Parameters=allow_ecores'

	# The Slurm of a machine with RHEL 9's hwloc counts them all.
	site CPUs=6
	sed -i 's/name="hwlocVersion" value="[^"]*"/name="hwlocVersion" value="2.4.1"/' $topology
	clean
}

@test "a reservation that does not fit the node" {
	for keys in CpuSpecList=200-203 CoreSpecCount=4 'CoreSpecCount=1 CpuSpecList=0-1' MemSpecLimit=600; do
		site "$full $keys"
		finds warning:bad-reservation slurm.conf:8
	done
	site "$full CpuSpecList=0-7"
	finds error:bad-reservation slurm.conf:8
	site "$full CpuSpecList=0-1,4-5"
	clean
	set_key slurm.conf SelectTypeParameters=CR_Socket_Memory
	finds error:bad-reservation slurm.conf:8
}

@test "a dynamic node is checked against the hardware alone" {
	machine "$interleaved" Package 0 1
	site '' $'Name=gpu File=/dev/nvidia0 Cores=0-1\nName=gpu File=/dev/nvidia1 Cores=2-3'
	sed -i '$c MaxNodeCount=16' slurm.conf
	on_node check | grep 'n1: 0 finding.*dynamic node'
	equal "$(on_node map --cores 3)" 3,7
	sed -i /ConstrainDevices/d cgroup.conf
	finds devices-unfenced cgroup.conf:4 ConstrainDevices=yes
	sed -i 's/2-3/0-1/' gres.conf
	finds wrong-cores gres.conf:2
	says 'A guess is Cores=2-3$'
}

@test "a code can be ignored, on the command line and in the site's file" {
	sed -i '/ConstrainCores/d; /ConstrainRAM/d' cgroup.conf
	on_node check --ignore cores-unfenced --ignore memory-unfenced | grep '0 finding(s), 2 ignored'
	equal "$(on_node check --json --ignore cores-unfenced,memory-unfenced | jq -c '[.ignored[].code]')" '["cores-unfenced","memory-unfenced"]'
	printf '# Größe\r\ncores-unfenced n[1-3] # login nodes\r\n\r\nmemory-unfenced n2' >pinfold.ignore
	finds memory-unfenced cgroup.conf:3
	follow_fix cgroup.conf
	on_node capture saved
	mv pinfold.ignore elsewhere
	pinfold check --from saved
	on_node check --ignore-file elsewhere
	finds cores-unfenced cgroup.conf:4 ConstrainCores=yes
	echo cores-unfnced >pinfold.ignore
	rejects "pinfold.ignore:1: there is no code 'cores-unfnced'" clean
	echo 'cores-unfenced as agreed' >pinfold.ignore
	rejects 'pinfold.ignore:1: expected a code and one list of nodes' clean
	rejects 'cannot open nowhere' on_node check --ignore-file nowhere
}

@test "every code in the source is explained, in the order of its declaration, and no other" {
	written=$(grep -rhoP --exclude=catalog.cpp '\bCode::\K\w+' "$project/src" | tr _ - | sort -u)
	equal "$(pinfold explain --json | jq -r '.codes[].code' | sort)" "$written"
	declared=$(sed -n '/^enum class Code/,/^}/p' "$project/src/rules/catalog.h" | grep -v // | grep -oP '\w+(?=,)' | tr _ -)
	equal "$(pinfold explain --json | jq -r '.codes[].code')" "$declared"
	equal "$(pinfold explain wrong-cores | grep -oE '^  [a-z]+:' | xargs)" 'cause: effect: remedy:'
	rejects "there is no code 'nonsense'" pinfold explain nonsense
}
