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

all_nodes() { pinfold check --all --conf slurm.conf --release "$release" "$@"; }

@test "an edit that brings a new error is not printed" {
	set_key cgroup.conf ConstrainRAMSpace=no
	equal "$(edits_of memory-unfenced) / $(edits_of memory-unfenced all_nodes)" 'ConstrainRAMSpace=yes / ConstrainRAMSpace=yes'
	sed -i 's/RealMemory=600/Weight=1/' slurm.conf
	equal "$(edits_of memory-unfenced) / $(edits_of memory-unfenced all_nodes)" ' / '
	says 'it is not enough to write ConstrainRAMSpace=yes. With that alone, n1 would have the error memory-unset'
	run -1 on_node check
	[[ $output != *'write: ConstrainRAM'* && $output != *'fix: ConstrainRAM'* ]]
}

@test "nor is one that brings it to another node" {
	set_key cgroup.conf ConstrainRAMSpace=no
	sed -i '1i NodeName=small[1-2]' slurm.conf
	equal "$(edits_of memory-unfenced)" ''
	says 'small\[1-2] would have the error memory-unset'
	equal "$(edits_of memory-unfenced pinfold check --conf slurm.conf --node n1,n1)" ''
	echo 'memory-unset small[1-2]' >pinfold.ignore
	equal "$(edits_of memory-unfenced)" ConstrainRAMSpace=yes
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

@test "pinfold's plugin is named only where it is known to be installed" {
	set_key slurm.conf TaskPlugin=task/affinity
	equal "$(edits_of task-plugin-missing all_nodes)" TaskPlugin=task/cgroup,task/affinity
	as_captured
	jq '.facts |= (.slurm_plugin_version = "22.05.8" | .pinfold_plugin_version = "22.05.8")' captured/capture.json >edited
	mv edited captured/capture.json
	equal "$(edits_of task-plugin-missing)" TaskPlugin=task/cgroup_pinfold,task/affinity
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
	equal "$(edits_of gres-count all_nodes)" "NodeName=n1 $full Gres=gpu:a:2,gpu:b:1"
	machine "$interleaved" Package 0 1 1
	finds error:gres-count slurm.conf:8 "NodeName=n1 $full Gres=gpu:a:2,gpu:b:1"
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
		apply_edits result advice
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
	apply_edits result advice
	advises ''
}
