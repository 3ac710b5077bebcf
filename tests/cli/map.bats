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
	rejects 'there are no cores 4' on_node map --cores 4
	rejects 'CPUs 8 belong to no core' on_node map --cpus 8
}

@test "the gres.conf lines that it prints are clean" {
	needs_machines
	topology=$machines/sl390.xml
	site 'Sockets=2 CoresPerSocket=6 ThreadsPerCore=2 Gres=gpu:3'
	on_node map --gres >lines
	equal "$(grep -o 'Cores=[^ ]*' lines | xargs)" 'Cores=0-5 Cores=6-11 Cores=6-11'
	mv lines gres.conf
	clean
}

@test "every subcommand has examples, and usage errors exit 2" {
	for command in map check audit capture; do pinfold "$command" --help | grep "  pinfold $command"; done
	rejects 'subcommand is required' pinfold
	rejects 'excludes' pinfold check --drain --topology pu:1
	rejects 'neither a file nor a topology' pinfold map --topology nonsense
	rejects 'limit of 8192 CPUs' pinfold map --topology 'package:99999 core:99999 pu:9'
	rejects 'hwloc cannot load' pinfold map --topology slurm.conf
	equal "$(pinfold map --topology nonsense --json 2>/dev/null | jq -r 'keys[]')" error
}

@test "there is colour only on a terminal" {
	equal "$(on_node map | grep -c $'\e')" 0
	script -qec "$PINFOLD map --topology pu:2" /dev/null | grep $'\e\\[1m'
}
