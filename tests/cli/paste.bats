#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# check: what it prints is safe to paste.
load helpers

# edits_of CODE [COMMAND...]: what the findings with that code would write.
edits_of() {
	local command=("${@:2}")
	((${#command[@]} > 0)) || command=(on_node check)
	codes_of "${command[@]}" >/dev/null
	jq -er --arg code "$1" '[.findings[] | select(.code == $code)] | select(length > 0) | [.[].edits[].corrected_lines[]] | join("; ")' result ||
		echo "no $1"
}

@test "an edit that brings a new error is not printed" {
	site "$full Gres=gpu:2" 'Name=gpu File=/dev/nvidia[0-1]'
	set_key cgroup.conf ConstrainDevices=no
	equal "$(edits_of devices-unfenced) / $(edits_of devices-unfenced all_nodes)" 'ConstrainDevices=yes / ConstrainDevices=yes'
	sed -i s/gpu:2/gpu:no_consume:2/ slurm.conf
	equal "$(edits_of devices-unfenced) / $(edits_of devices-unfenced all_nodes)" ' / '
	says 'it is not enough to write ConstrainDevices=yes. With that alone, n1 would have the error gres-unallocated'
	run -1 on_node check
	[[ $output != *'write: ConstrainDev'* && $output != *'fix: ConstrainDev'* ]]
}

@test "nor is one that brings it to another node" {
	site "$full Gres=gpu:2" 'Name=gpu File=/dev/nvidia[0-1]'
	set_key cgroup.conf ConstrainDevices=no
	echo 'NodeName=small[1-2] Gres=gpu:no_consume:2' >>slurm.conf
	equal "$(edits_of devices-unfenced)" ''
	says 'small\[1-2] would have the error gres-unallocated'
	equal "$(edits_of devices-unfenced pinfold check --conf slurm.conf --node n1,n1)" ''
	echo 'gres-unallocated small[1-2]' >pinfold.ignore
	equal "$(edits_of devices-unfenced)" ConstrainDevices=yes
}

@test "nor is one that leaves its finding" {
	site "$full TmpDisc=1"
	equal "$(edits_of unknown-key)" "NodeName=n1 $full TmpDisk=1"
	site "$full TmpDisc=1 TmpDisc=2"
	equal "$(edits_of unknown-key)" ''
	says 'this finding would stay'
}

@test "trying an edit changes no file" {
	set_key cgroup.conf ConstrainCores=no
	before=$(cat ./*.conf)
	equal "$(edits_of cores-unfenced) $(cat ./*.conf)" "ConstrainCores=yes $before"
}

@test "a missing task plugin is said once, and its fix names the one that every node has" {
	site "$full Gres=gpu:2" 'Name=gpu File=/dev/nvidia[0-1]'
	set_key slurm.conf TaskPlugin=task/affinity
	: >cgroup.conf
	equal "$(codes_of all_nodes)" 'task-plugin-missing cores-unfenced memory-unfenced devices-unfenced'
	equal "$(all_nodes | grep -c 'task-plugin-missing\|fences nothing') $(on_node check | grep -c 'task-plugin-missing\|fences nothing')" '1 1'
	as_captured
	jq '.facts |= (.slurm_plugin_version = "22.05.8" | .pinfold_plugin_version = "22.05.8")' captured/capture.json >edited
	mv edited captured/capture.json
	equal "$(edits_of task-plugin-missing)" ''
	says '^write TaskPlugin=task/cgroup,task/affinity'
}

@test "a gres.conf that may be another node's own changes no line" {
	site "$full Gres=gpu:a100:1" 'Name=gpu Type=a100 File=/dev/nvidia[0-1]'
	echo "NodeName=n2 $full Gres=gpu:a100:2" >>slurm.conf
	equal "$(edits_of gres-count all_nodes) / $(edits_of gres-count)" ' / '
	says "^if each node has a gres.conf of its own"
	site "$full Gres=gpu:t4:2" 'Name=gpu File=/dev/nvidia[0-1]'
	equal "$(edits_of gres-count all_nodes)" 'Name=gpu File=/dev/nvidia[0-1] Type=t4'
	echo "NodeName=n2 $full Gres=gpu:2" >>slurm.conf
	equal "$(edits_of gres-count all_nodes)" ''
}

@test "no edit gives jobs a GPU that the line keeps from them, or one of another type" {
	machine "$interleaved" Package 0 1
	site "$full Gres=gpu:1" 'Name=gpu File=/dev/nvidia[0-1]'
	finds gres-count slurm.conf:8
	says 'if jobs are to have .* write Gres=gpu:2$'
	site "$full Gres=gpu:3" 'Name=gpu File=/dev/nvidia[0-1]'
	finds gres-count slurm.conf:8 "NodeName=n1 $full Gres=gpu:2"
	site "$full Gres=gpu:a100:2" 'Name=gpu Type=v100 File=/dev/nvidia[0-1]'
	finds gres-count slurm.conf:8
	site "$full Gres=gpu:2,npu:1" $'Name=gpu File=/dev/nvidia[0-1]\nName=npu File=/dev/npu0'
	finds grestypes-missing slurm.conf:7 GresTypes=gpu,npu
}

@test "no edit changes how many CPUs a working node has" {
	topology='package:2 [numa] core:8 pu:1'
	site 'Sockets=2 CoresPerSocket=6'
	finds warning:wrong-geometry slurm.conf:8
	says 'write CPUs=16 .* in place of 12$'
}

@test "a misspelling is corrected only where little else can be meant" {
	echo MaxRAMSpace=64000 >>cgroup.conf
	finds unknown-key cgroup.conf:5
	says 'write MinRAMSpace in place of MaxRAMSpace, if'
	site "$full Memory=64000"
	finds unknown-key slurm.conf:8
	site "$full"
	for value in CR_Core_Mem:bad-value CR_LLN:settings-conflict; do
		set_key slurm.conf "SelectTypeParameters=${value%:*}"
		finds "${value#*:}" slurm.conf:6
	done
}

@test "no edit changes the select plugin, unless the jobs survive that" {
	echo MaxNodeCount=9 >>slurm.conf
	set_key slurm.conf SelectType=select/cons_res
	finds settings-conflict slurm.conf:4 SelectType=select/cons_tres
	set_key slurm.conf SelectType=select/linear
	finds settings-conflict slurm.conf:4
	says 'loses all running and pending jobs$'
	follow_fix slurm.conf
}

@test "no edit wakes a setting that a working cluster runs without" {
	printf '%s\n' SlurmdParameters=l3_cache_as_socket NodeName=n2 >>slurm.conf
	finds warning:bad-value slurm.conf:9
	says "once every node's line fits it"
	site "$full Gres=gpu:1" $'AutoDetect=nvlm\nName=gpu File=/dev/nvidia0'
	finds warning:bad-value gres.conf:1
}

@test "no edit drops the count of a line of shards" {
	site "$full Gres=gpu:2,shard:8" $'Name=gpu File=/dev/a[0-1]\nName=shard Count=4 File=/dev/a0\nName=shard Count=8 File=/dev/a[0-1]'
	set_key slurm.conf GresTypes=gpu,shard
	finds warning:gres-rejected gres.conf:3
}

@test "missing memory is not written into the config" {
	topology='package:2 [numa(memory=5242880000)] core:2 pu:2'
	site "$full RealMemory=10600"
	finds error:memory-too-high slurm.conf:8
	says 'failed memory module'
}

@test "Cores= is written from a topology only where no file can be another GPU than it seems" {
	machine "$interleaved" Package 1 1
	site "$full Gres=gpu:2" 'Name=gpu File=/dev/nvidia[0-1] Cores=0-1'
	finds wrong-cores gres.conf:1 'Name=gpu File=/dev/nvidia[0-1] Cores=2-3'
	machine "$interleaved" Package 0 1
	finds wrong-cores gres.conf:1
	says "run 'pinfold map --gres' on the node"
}

@test "AutoDetect gets the same comparison of types and counts as lines with files" {
	local gres=$'AutoDetect=nvml\nName=gpu Type=a File=/dev/nvidia[0-1]\nName=gpu Type=b File=/dev/nvidia2'
	site "$full Gres=gpu:a:2" "$gres"
	equal "$(codes_of all_nodes)" gres-count
	machine "$interleaved" Package 0 1 1
	finds error:gres-count slurm.conf:8
	says 'write Gres=gpu:a:2,gpu:b:1$'
	site "$full Gres=gpu:a:3" $'AutoDetect=nvml\nName=gpu Type=a File=/dev/nvidia0'
	clean
}

@test "advice where jobs get all of the memory, or a thread for a socket" {
	topology='package:2 [numa(memory=5242880000)] core:2 pu:2'
	site "$full RealMemory=10000"
	advises memory-no-margin
	for keys in RealMemory=9900 'RealMemory=10000 MemSpecLimit=500'; do
		site "$full $keys"
		advises ''
	done
	for keys in CPUs=8 'CPUs=8 SocketsPerBoard=8 ThreadsPerCore=1'; do
		site "$keys RealMemory=9000"
		advises sockets-hidden
		site "$(says '^give the node' | grep -oP 'CPUs=[^.]+') RealMemory=9000"
		advises ''
	done
}

@test "smaller sockets call for Cores= to match" {
	machine 'package:1 l3:2 core:2 pu:2' L3Cache 0 1
	site 'Sockets=1 CoresPerSocket=4 ThreadsPerCore=2 Gres=gpu:2' 'Name=gpu File=/dev/nvidia[0-1] Cores=0-3'
	as_captured
	advises sockets-too-wide
	sed -i 's/Sockets=1 CoresPerSocket=4/Sockets=2 CoresPerSocket=2/' slurm.conf
	echo SlurmdParameters=l3cache_as_socket >>slurm.conf
	advises sockets-too-wide
	equal "$(on_node map --gres)" $'Name=gpu File=/dev/nvidia0 Cores=0-1\nName=gpu File=/dev/nvidia1 Cores=2-3'
	on_node map --gres >lines
	mv lines gres.conf
	advises ''
}
