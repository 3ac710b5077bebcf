# shellcheck shell=bash
# shellcheck disable=SC2034 # cluster.sh reads the settings
# Good configs, and seeded mutations of them. They are written to the current directory.

# pick WORD...: sets `picked` to one of them. A subshell would not advance RANDOM.
pick() {
	local tokens=("$@")
	picked=${tokens[RANDOM % $#]}
}

# good_config 0|1|2
good_config() {
	local hardware='Sockets=2 CoresPerSocket=2 ThreadsPerCore=2'
	TASK_PLUGIN=$STOCK,task/affinity SELECT=CR_Core_Memory GRES_TYPES=gpu NODES=n1 SLURM_EXTRA=SlurmdDebug=debug
	CGROUP_CONF=$'ConstrainCores=yes\nConstrainRAMSpace=yes\nConstrainDevices=yes'
	case $1 in
	0)
		NODE="$hardware Gres=gpu:4"
		GRES_CONF=$'Name=gpu File=/dev/gpu[0-1] Cores=0-1\nName=gpu File=/dev/gpu[2-3] Cores=2-3'
		CGROUP_CONF+=$'\nConstrainSwapSpace=yes\nAllowedSwapSpace=10'
		;;
	1)
		TASK_PLUGIN=$PINFOLD,task/affinity NODES='n[1-2]'
		NODE="CPUs=8 $hardware CoreSpecCount=1 Gres=gpu:big:2,gpu:small:2"
		GRES_CONF=$'NodeName=n[1-2] Name=gpu Type=big File=/dev/gpu[0-1] Cores=0-1\n'
		GRES_CONF+='NodeName=n[1-2] Name=gpu Type=small File=/dev/gpu[2-3] Cores=2-3'
		;;
	2)
		SELECT=CR_CPU_Memory,CR_LLN GRES_TYPES=gpu,shard SLURM_EXTRA+=$'\nTaskPluginParam=Threads'
		NODE="Boards=1 ${hardware/Sockets/SocketsPerBoard} Gres=gpu:4,shard:8"
		GRES_CONF=$'AutoDetect=off\nName=gpu Count=4 File=/dev/gpu[0-3] Flags=nvidia_gpu_env\nName=shard Count=8'
		CGROUP_CONF+=$'\nCgroupPlugin=autodetect\nMaxRAMPercent=95'
		;;
	esac
	write_conf
	cp /etc/slurm/{gres,cgroup}.conf .
	# Without this key, `check` does not wait for a slurmctld that is not running yet.
	grep -v ^SlurmctldHost= /etc/slurm/slurm.conf >slurm.conf
}

# Other values that admins give a key: right ones, wrong ones, and those of other releases.
declare -A OTHER_VALUES=(
	[TaskPlugin]='task/affinity task/none cgroup,affinity task/cgroup task/cgroup_pinfold task/none,task/cgroup task/cgroups'
	[SelectType]='select/linear select/cons_res cons_tres select/cray_aries'
	[SelectTypeParameters]='CR_Core CR_Memory CR_Socket_Memory CR_CPU_Memory,CR_ONE_TASK_PER_CORE CR_Core,CR_Memory CR_LLN
		CR_Core_Memory,ENFORCE_BINDING_GRES CR_Core_Memory,CR_Pack_Nodes CR_Core_Memory,other_cons_res'
	[ProctrackType]='proctrack/linuxproc proctrack/pgid proctrack/cray_aries cgroup'
	[TaskPluginParam]='Cores,Threads OOMKillStep SlurmdSpecOverride Autobind=cores Boards SlurmdOffSpec'
	[GresTypes]='gpu shard gpu,nic shard,gpu GPU gpu,mps'
	[Gres]='gpu gpu:big:4 gpu:big:2,gpu:2 gpu:big:3,gpu:small:1 gpu:4 gpu:4,nic:1 gpu:4,shard:16 gpu:no_consume:4'
	[Name]='GPU nic shard'
	[Type]='big small BIG medium'
	[File]='/dev/gpu0 /dev/gpu[0-2] /dev/gpu[1-2] /dev/gpu[2-4] /dev/gpu[0-3] /dev/tty[1-2] /dev/gpu3,/dev/gpu2'
	[Cores]='0 1-2 0-3 0,2,4,6 4-7 0-1 2-3'
	[Flags]='no_gpu_env amd_gpu_env,no_gpu_env CountOnly opencl_env'
	[AutoDetect]='nvml nvidia nvlm on'
	[CgroupPlugin]='disabled cgroup/v1 cgroup/v2 v2'
	[ConstrainCores]='no on True' [ConstrainRAMSpace]='no 1 y' [ConstrainDevices]='no YES enabled'
	[MaxRAMPercent]='95% 99.5' [RealMemory]='1G 1900 64000'
)

# Keys to add, as a line of a file or to a line of several.
declare -A MORE_KEYS=(
	[cgroup.conf]='ConstrainKmemSpace=no CgroupAutomount=yes TaskAffinity=no CgroupReleaseAgentDir=/etc/slurm
		SystemdTimeout=5000 EnableControllers=no SignalChildrenProcesses=no CgroupSlice=system.slice MinKmemSpace=30
		AllowedDevicesFile=/etc/slurm/allowed CgroupPlugin=disabled CgroupMountpoint=/cgroup MemorySwappiness=10'
	[slurm.conf]='TaskPluginParam=OOMKillStep TaskPluginParam=SlurmdSpecOverride SlurmdParameters=config_overrides
		SlurmdParameters=numa_node_as_socket MaxNodeCount=8 ConstrainCores=yes'
	[gres.conf]='AutoDetect=nvml AutoDetect=off'
	[slurm.conf:line]='Parameters=allow_ecores RestrictedCoresPerGPU=1 RestrictedCoresPerGPU=3 TmpDisk=999999 TmpDisk=1
		CpuSpecList=0-1 CpuSpecList=0-7 CpuSpecList=8-9 CpuSpecList=0,4 CoreSpecCount=4 MemSpecLimit=100 MemSpecLimit=900
		CPUs=2 CPUs=4 Procs=16 Weight=low State=UNKNOWN State=UP Topology=a:b Features=fast'
	[gres.conf:line]='Type=big Count=2 Count=3 Flags=nvidia_gpu_env Links=-1,0,0,0 Links=-1,0,0,0,0 Cores=0-1 CPUs=0-7
		MultipleFiles=/dev/gpu[0-1] AutoDetect=nvml'
)

# misspell WORD: sets `picked` to it without a letter, or with one twice.
misspell() {
	local at=$((RANDOM % ${#1}))
	pick "${1:0:at}${1:at+1}" "${1:0:at+1}${1:at}"
}

# change_setting KEY VALUE KIND: sets `picked` to what takes its place, or fails if that kind does not apply.
# shellcheck disable=SC2086 # the lists are split on purpose
change_setting() {
	case $3 in
	drop) picked='' ;;
	key) misspell "$1" && picked="$picked=$2" ;;
	word) [[ $2 =~ ^[a-zA-Z_/,]{4,}$ ]] && misspell "$2" && picked="$1=$picked" ;;
	value) [ -n "${OTHER_VALUES[$1]:-}" ] && pick ${OTHER_VALUES[$1]} && picked="$1=$picked" ;;
	count)
		[[ $2 =~ ^(.*[^0-9])?([0-9]+)$ ]] || return
		local count=${BASH_REMATCH[2]}
		pick $((count + 1)) $((count - 1)) $((count * 2)) $((count / 2))
		picked="$1=${BASH_REMATCH[1]}$picked"
		;;
	esac
}

# Changes one thing, and says what in `mutation`. Fails where its draws do not fit together.
# shellcheck disable=SC2086 # the lists are split on purpose
mutate() {
	local file lines numbers=() number tokens at kind new
	pick slurm.conf slurm.conf slurm.conf gres.conf gres.conf cgroup.conf
	file=$picked
	mapfile -t lines <"$file"
	for number in "${!lines[@]}"; do
		[[ $file != slurm.conf || ${lines[number]} =~ ^(Task|Select|Gres|Proctrack|NodeName) ]] || continue
		numbers+=("$number")
		[[ $file != slurm.conf || ${lines[number]} != NodeName* ]] || numbers+=("$number" "$number" "$number" "$number")
	done
	pick "${numbers[@]}"
	number=$picked
	read -ra tokens <<<"${lines[number]}"
	at=$((RANDOM % ${#tokens[@]}))
	pick drop key word value value value count count double add add
	kind=$picked
	case $kind in
	double)
		[[ ${lines[number]} != *Port=* ]] || return
		new=${lines[number]}$'\n'${lines[number]}
		;;
	add)
		if ((${#tokens[@]} > 1)); then
			pick ${MORE_KEYS[$file:line]} && new="${lines[number]} $picked"
		else
			pick ${MORE_KEYS[$file]} && new=${lines[number]}$'\n'$picked
		fi
		;;
	*)
		[[ ${tokens[at]} != NodeName=* && ${tokens[at]} != Port=* ]] || return
		change_setting "${tokens[at]%%=*}" "${tokens[at]#*=}" "$kind" || return
		tokens[at]=$picked
		new=${tokens[*]}
		;;
	esac
	[ "$new" != "${lines[number]}" ] || return
	mutation="$file: ${lines[number]} -> ${new//$'\n'/ | }"
	lines[number]=$new
	printf '%s\n' "${lines[@]}" >"$file"
}
