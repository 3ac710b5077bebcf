#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
load helpers

# Turns "0-2,5" into "0,1,2,5", line by line.
spell_out() { awk -F, '{ s = ""; for (i = 1; i <= NF; i++) { n = split($i, r, "-"); for (c = r[1]; c <= r[n]; c++) s = s "," c } print substr(s, 2) }'; }

@test "each core of each real machine has the CPUs that hwloc-calc gives it" {
	needs_machines
	for xml in "$machines"/*.xml; do
		echo "$xml"
		count=$(hwloc-calc -i "$xml" --disallowed -N core all)
		theirs=$(seq -f 'core:%g' 0 $((count - 1)) | hwloc-calc -i "$xml" --disallowed --po -I pu | grep '^[0-9]')
		equal "$(pinfold map --topology "$xml" --release 22.05 --json | jq -r '.cores[].cpus' | spell_out)" "$theirs"
		equal "$(pinfold map --topology "$xml" --release 22.05 --cpus "$(tail -n 1 <<<"$theirs")")" $((count - 1))
	done
}

@test "each GPU of each real machine is beside the cores that hwloc-calc gives it" {
	needs_machines
	counts=''
	for xml in "$machines"/*.xml; do
		pinfold map --topology "$xml" --release 22.05 --json | jq -r '.devices[] | "\(.pci) \(.cores)"' >gpus
		while read -r pci cores; do
			equal "$(spell_out <<<"$cores")" "$(hwloc-calc -i "$xml" --disallowed -I core "pci=$pci")"
		done <gpus
		[ ! -s gpus ] || counts+="$(basename "$xml" .xml):$(wc -l <gpus) "
	done
	equal "$counts" 'corona:4 dgx2:16 g4dn:8 lassen:4 minsky:4 sl390:3 tioga:8 uv2000:2 '
}

@test "efficiency cores count as the release and allow_ecores say" {
	needs_machines
	topology=$machines/raptorlake.xml release=24.11
	equal "$(pinfold map --topology "$topology" --release 24.11 --json | jq -r '.cores | last | .cpus')" 10-11
	site 'Sockets=1 CoresPerSocket=14 ThreadsPerCore=1'
	echo SlurmdParameters=allow_ecores >>slurm.conf
	equal "$(on_node map --cores 0,13)" 0-1,19
}

@test "384 threads fit on a page" {
	pinfold map --topology 'package:2 [numa] core:96 pu:2' >drawn
	(($(wc -l <drawn) <= 40 && $(wc -L <drawn) <= 100))
}

@test "it translates both ways, and marks reserved cores" {
	site 'Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 CoreSpecCount=1'
	equal "$(on_node map --cores 1,3) $(on_node map --cpus 4-5)" '2-3,6-7 0,2'
	equal "$(on_node map --cpus 3,7 --json | jq -r .cpu_spec_list)" 6-7
	on_node map | grep -F '3: 3,7*'
	rejects 'has no core 4, only 0-3' on_node map --cores 4
	rejects "no abstract core has kernel CPU 8" on_node map --cpus 8
}

@test "the gres.conf lines that it prints keep all that is right" {
	machine "$interleaved" Package 0 1 1
	site "$full Gres=gpu:t4:3,shard:6,disk:1G" 'AutoDetect=off
Name=gpu Type=t4 File=/dev/nvidia0 Cores=0 Flags=nvidia_gpu_env
NodeName=n2 Name=gpu File=/dev/other
Name=gpu Type=t4 File=/dev/nvidia1 CPUs=0-1
Name=shard Count=6
Name=disk Count=1G Flags=CountOnly'
	set_key slurm.conf GresTypes=gpu,shard,disk
	on_node map --gres >lines
	equal "$(tail -n +2 lines)" 'AutoDetect=off
Name=gpu Type=t4 File=/dev/nvidia0 Cores=0 Flags=nvidia_gpu_env
Name=gpu Type=t4 File=/dev/nvidia1 Cores=2-3
Name=shard Count=6
Name=disk Count=1G Flags=CountOnly
NodeName=n1 Name=gpu Type=t4 File=/dev/nvidia2 Cores=2-3 Flags=nvidia_gpu_env # PCI 0000:03:00.0'
	mv lines gres.conf
	clean
	topology=$interleaved
	on_node map --gres >lines
	equal "$(wc -l <lines)" 7
	grep '^# The topology shows no GPU.*lstopo --whole-io' lines
}

@test "under AutoDetect it shows the GPUs in comments" {
	machine "$interleaved" Package 1
	site "$full Gres=gpu:1" AutoDetect=nvml
	equal "$(on_node map --gres | tail -n +2)" $'AutoDetect=nvml\n# NodeName=n1 Name=gpu File=/dev/nvidia0 Cores=2-3 # PCI 0000:01:00.0'
}

@test "every subcommand has examples, each on one line" {
	local examples
	for command in map plan check status metrics explain audit capture; do
		examples=$(pinfold "$command" --help | sed '1,/^Examples:/d; /^$/d')
		grep "^ *pinfold $command" <<<"$examples"
		equal "$(grep -vE '^ *(pinfold|clush|salloc|vllm) ' <<<"$examples")" ''
	done
}

@test "--version needs no subcommand, and usage errors exit 2" {
	pinfold --version | grep -E '^pinfold [0-9.]+, built for Slurm [0-9.]+$'
	equal "$(pinfold --version --json)" "$(pinfold --version)"
	rejects 'subcommand is required' pinfold
	rejects 'not expected: chekc' pinfold chekc
	rejects 'excludes' pinfold check --drain --topology pu:1
	rejects 'neither a file nor a topology' pinfold map --topology nonsense
	rejects 'limit of 8192 CPUs' pinfold map --topology 'package:99999 core:99999 pu:9'
	rejects 'hwloc cannot load' pinfold map --topology slurm.conf
	equal "$(pinfold map --topology nonsense --json 2>/dev/null | jq -r 'keys[]')" error
	equal "$(pinfold map --nonsense --json 2>/dev/null | jq -r 'keys[]')" error
	rejects 'x1b' pinfold map $'--\e[2J\x9b\xe2\x80\xae' --json >shown
	equal "$(cat error shown | LC_ALL=C tr -d '[:print:]\n')" ''
}

@test "there is colour only on a terminal" {
	on_node map >piped
	grep -x 'socket 0' piped
	equal "$(tr -dc '\033' <piped)" ''
	script -qec "$PINFOLD map --topology pu:2" /dev/null | grep $'\e\\[1msocket 0'
	NO_COLOR=1 script -qec "$PINFOLD map --topology pu:2" /dev/null | grep '^socket 0'
}
