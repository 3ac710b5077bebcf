#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# check: plugstack.conf, and the advice for nodes that jobs share.
load helpers

plugin='optional /usr/lib/slurm/spank_pinfold.so'

@test "right arguments get no finding, and wrong ones are named" {
	echo "$plugin default=cpu,mem pairing=off enforce-binding=warn nics=mlx5_0,mlx5_1 warn-remote=on choose-cores=off # why" >plugstack.conf
	echo 'required /usr/lib/other.so pairng=off' >>plugstack.conf
	clean
	echo "$plugin default=cpus,mem pairng=off" >plugstack.conf
	equal "$(codes_of on_node check)" 'plugstack-ignored plugstack-ignored'
	says "'cpus' in default=cpus,mem"
	says 'the argument pairng=off'
}

@test "includes are followed, also in a capture and a checkout" {
	mkdir -p other/plugstack.d
	echo PlugStackConfig=other/stack.conf >>slurm.conf
	echo 'include plugstack.d/*.conf' >other/stack.conf
	echo "$plugin choose-cores=yes" >other/plugstack.d/pinfold.conf
	finds warning:plugstack-ignored other/plugstack.d/pinfold.conf:1
	on_node capture saved
	echo 'include /no/etc/other/plugstack.d/*' >other/stack.conf
	equal "$(codes_of on_node check --include-root /no/etc)" plugstack-ignored
	rm -r other
	equal "$(codes_of pinfold check --from saved)" plugstack-ignored
}

@test "arguments after an include, and on a second line" {
	echo "$plugin" >pinfold.conf
	echo 'include pinfold.conf default=cpu' >plugstack.conf
	finds warning:plugstack-ignored plugstack.conf:1
	says "ignores 'default=cpu' after"
	printf '%s\n' 'include pinfold.conf' "$plugin defualt=cpu" >plugstack.conf
	finds warning:plugstack-ignored plugstack.conf:2
	says 'the argument defualt=cpu'
}

@test "choose-cores where it can make no swaps" {
	echo "$plugin choose-cores=node" >plugstack.conf
	advises ''
	set_key slurm.conf TaskPlugin=task/affinity,task/cgroup_pinfold
	finds warning:choose-cores-limited plugstack.conf:1
	says 'acts as off: task/affinity comes first'
	release=24.11
	advises ''
	set_key slurm.conf SelectTypeParameters=CR_Socket_Memory
	advises choose-cores-limited
	says 'acts as socket'
	set_key cgroup.conf ConstrainCores=no
	equal "$(codes_of on_node check)" 'cores-unfenced choose-cores-limited'
	site "$full"
	set_key slurm.conf TaskPlugin=task/cgroup
	finds warning:choose-cores-limited plugstack.conf:1
}

# The setting that is advised, if any.
advised() { on_node check --json >result && jq -r '"choose-cores=" + ([.advice[].remedy | capture("choose-cores=(?<it>[a-z]+)").it][0] // "")' result; }

shared() {
	site "$1 Gres=gpu:2 RealMemory=2000" "$2"
	echo "PartitionName=p Nodes=n[1-2] ${3:-}" >>slurm.conf
	echo NodeName=n2 >>slurm.conf
}

@test "choose-cores is advised only where it would help" {
	local by_socket=$'Name=gpu File=/dev/nvidia0 Cores=0-1\nName=gpu File=/dev/nvidia1 Cores=2-3'
	machine "$interleaved" Package 0 1
	shared "$full" "$by_socket"
	equal "$(advised)" choose-cores=
	shared "$full" 'Name=gpu File=/dev/nvidia[0-1]'
	equal "$(advised)" choose-cores=node
	set_key slurm.conf SelectTypeParameters=CR_Socket_Memory
	equal "$(advised)" choose-cores=

	machine 'package:1 group:2 [numa] core:2 pu:2' Group 0 1
	shared 'CoresPerSocket=4 ThreadsPerCore=2' 'Name=gpu File=/dev/nvidia[0-1] Cores=0-3'
	equal "$(advised)" choose-cores=socket
	sed -i 's/Nodes=n\[1-2]/Nodes=n2/' slurm.conf
	equal "$(advised)" choose-cores=
	shared 'CoresPerSocket=4 ThreadsPerCore=2' 'Name=gpu File=/dev/nvidia[0-1] Cores=0-3' OverSubscribe=EXCLUSIVE
	equal "$(advised)" choose-cores=
	sed -i 's/ OverSubscribe=EXCLUSIVE//' slurm.conf
	echo "$plugin choose-cores=socket" >plugstack.conf
	equal "$(advised)" choose-cores=
}

@test "RestrictedCoresPerGPU is advised where jobs without a GPU can take its cores" {
	local gres=$'Name=gpu File=/dev/nvidia0 Cores=0-1\nName=gpu File=/dev/nvidia1 Cores=2-3'
	machine "$interleaved" Package 0 1
	shared "$full" "$gres"
	advises ''
	release=24.11
	advises 'enforce-binding-off gpu-cores-unreserved'
	for keys in MaxCPUsPerSocket=2 OverSubscribe=EXCLUSIVE; do
		shared "$full" "$gres" $keys
		advises enforce-binding-off
	done
	shared "$full RestrictedCoresPerGPU=1" "$gres"
	advises enforce-binding-off
}
