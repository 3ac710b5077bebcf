#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# check: keys, words and plugins on which Slurm's daemons stop. tests/vm/mutation.sh holds these against Slurm.
load helpers

@test "a key of cgroup.conf that is misspelt, or of another release" {
	echo ConstrainSwapSpce=yes >>cgroup.conf
	finds error:unknown-key cgroup.conf:5 ConstrainSwapSpace=yes
	for pair in ConstrainKmemSpace=no:23.02:23.11 SystemdTimeout=5:24.05:23.11 CgroupSlice=a.slice:25.11:25.05; do
		IFS=: read -r setting release without <<<"$pair"
		site "$full"
		echo "$setting" >>cgroup.conf
		clean
		release=$without
		finds unknown-key cgroup.conf:5 "# $setting"
	done
	for setting in CgroupReleaseAgentDir=/x TaskAffinity=no; do
		site "$full"
		echo "$setting" >>cgroup.conf
		finds unknown-key cgroup.conf:5 "# $setting"
	done
}

@test "a bad key on any node's line stops every daemon" {
	echo 'NodeName=n2 Name=gpu File=/dev/a' >gres.conf
	echo 'NodeName=n2 Gres=gpu:1 Socket=2' >>slurm.conf
	finds unknown-key slurm.conf:9 'NodeName=n2 Gres=gpu:1 Sockets=2'
	echo 'NodeName=n3 Parameters=allow_ecores' >>slurm.conf
	finds unknown-key slurm.conf:10 'NodeName=n3'
	echo 'NodeName=n4 State=UNKOWN' >>slurm.conf
	finds bad-value slurm.conf:11 'NodeName=n4 State=UNKNOWN'
	echo 'NodeName=n2 Name=gpu Fiel=/dev/a' >gres.conf
	finds unknown-key gres.conf:1 'NodeName=n2 Name=gpu File=/dev/a'
	echo 'File=/dev/a NodeName=n2 Name=gpu' >gres.conf
	finds gres-rejected gres.conf:1 'NodeName=n2 Name=gpu File=/dev/a'
}

@test "a key of slurm.conf that is nearly one of ours, or belongs in cgroup.conf" {
	sed -i s/GresTypes/GresType/ slurm.conf
	finds unknown-key slurm.conf:7 GresTypes=gpu
	printf '%s\n' TaskProlog=/a SlurmctldParameters=a HashPlugin=hash/k12 CredType=cred/munge >>slurm.conf
	clean
	echo ConstrainSwapSpace=yes >>slurm.conf
	finds unknown-key slurm.conf:13 $'# ConstrainSwapSpace=yes\nConstrainSwapSpace=yes'
}

@test "a plugin that does not exist" {
	set_key slurm.conf TaskPlugin=task/cgroup_pinfld,affinity
	finds error:unknown-plugin slurm.conf:2 TaskPlugin=task/cgroup_pinfold,affinity
	set_key slurm.conf SelectType=cons_tres
	finds unknown-plugin slurm.conf:4 SelectType=select/cons_tres
	set_key slurm.conf SelectType=select/cons_res
	clean
	release=23.11
	finds unknown-plugin slurm.conf:4 SelectType=select/cons_tres
	echo CgroupPlugin=disabled >>cgroup.conf
	finds unknown-plugin cgroup.conf:5 '# CgroupPlugin=disabled'
	set_key slurm.conf TaskPlugin=task/cgroup,task/of_our_own
	finds warning:unknown-plugin slurm.conf:2
}

@test "a word that the key does not take" {
	set_key slurm.conf SelectTypeParameters=CR_Core_Memory,ENFORCE_BINDING_GRES
	finds error:bad-value slurm.conf:6 SelectTypeParameters=CR_Core_Memory
	echo TaskPluginParam=Verbos >>slurm.conf
	finds bad-value slurm.conf:9 TaskPluginParam=Verbose
	echo SlurmdParameters=l3_cache_as_socket >>slurm.conf
	finds warning:bad-value slurm.conf:10 SlurmdParameters=l3cache_as_socket
	site "$full Gres=gpu:2" AutoDetect=nvlm
	finds error:bad-value gres.conf:1 AutoDetect=nvml
	echo AutoDetect=nvidia >gres.conf
	finds error:bad-value gres.conf:1
	release=24.11
	clean
}

@test "settings that do not go together" {
	set_key slurm.conf TaskPlugin=task/cgroup,task/cgroup_pinfold
	finds settings-conflict slurm.conf:2 TaskPlugin=task/cgroup_pinfold
	sed -i '/^SelectType=/s/^/#/' slurm.conf
	finds error:settings-conflict slurm.conf:9
	follow_fix slurm.conf
	for pair in CR_Memory:CR_Core_Memory CR_Core_Memory,CR_CPU:CR_Core_Memory CR_CPU_Memory,CR_ONE_TASK_PER_CORE:CR_CPU_Memory; do
		set_key slurm.conf "SelectTypeParameters=${pair%:*}"
		finds settings-conflict slurm.conf:6 "SelectTypeParameters=${pair#*:}"
	done
	set_key slurm.conf SelectType=select/linear
	finds settings-conflict slurm.conf:9
	follow_fix slurm.conf
	set_key slurm.conf SelectType=select/linear
	set_key slurm.conf GresTypes=nic
	finds settings-conflict slurm.conf:6 SelectTypeParameters=CR_Memory
	set_key slurm.conf SelectType=select/cray_aries
	set_key slurm.conf SelectTypeParameters=CR_Core_Memory,other_cons_tres
	clean
	set_key slurm.conf SelectTypeParameters=CR_Core_Memory
	finds error:settings-conflict slurm.conf:9
	follow_fix slurm.conf
	echo TaskPluginParam=Cores,Verbose,Threads >>slurm.conf
	finds settings-conflict slurm.conf:10 TaskPluginParam=Cores,Verbose
	site "$full CPUs=2"
	finds settings-conflict slurm.conf:8 "NodeName=n1 $full CPUs=8"
	release=24.05
	echo CgroupPlugin=disabled >>cgroup.conf
	finds settings-conflict cgroup.conf:5 CgroupPlugin=autodetect
}
