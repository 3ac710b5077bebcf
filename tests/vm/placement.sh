# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# The options of --pinfold, on the node that tests/run calls 22.05-numa: one socket, two NUMA nodes, and four
# caches with CPUs 0-1, 2-3, 4-5 and 6-7. Beside those are /dev/gpu1, 3, 0 and 2, and the PCI bus counts the
# caches backwards. So a runtime's GPUs 0 to 3 are /dev/gpu2, 0, 3 and 1.

# shellcheck source=tests/lab/manual.sh
. /project/tests/lab/manual.sh

# Beside caches 0 and 3 are two Slingshot cards, by their names. The card beside cache 2 is for management.
name_nics() {
	local card bus
	modprobe -a virtio_pci virtio_net
	for card in /sys/class/net/eth*; do
		bus=$(readlink -f "$card/device/..")
		case ${bus##*/} in
		0000:51:*) ip link set "${card##*/}" name hsn1 up ;;
		0000:21:*) ip link set "${card##*/}" name hsn0 up ;;
		esac
	done
}

# As on boards whose wiring hwloc knows, it is told which cache each PCI root is beside.
numa_cluster() {
	[ "$(hwloc-calc -N l3cache all) $(hwloc-calc -N package all)" = '4 1' ] || skip "this is not the node 22.05-numa"
	trap 'rm /etc/default/slurmd' EXIT
	name_nics
	export HWLOC_PCI_LOCALITY='0000:20-2f 0xc0;0000:30-3f 0x30;0000:40-4f 0x0c;0000:50-5f 0x03'
	echo "HWLOC_PCI_LOCALITY='$HWLOC_PCI_LOCALITY'" >/etc/default/slurmd
	cluster_up
}

# What a task really has, in the form of planned.
observer='echo "task=$SLURM_PROCID all=$(grep Cpus_allowed_list /proc/$$/status | cut -f2)/$CUDA_VISIBLE_DEVICES/$FI_CXI_DEVICE_NAME/$OMP_NUM_THREADS/$(head -n 1 /proc/$$/numa_maps | cut -d" " -f2)"'
observed() { field all "$(run "$@" sh -c "$observer")"; }

# Where pinfold sets no list of GPUs, Slurm's stays.
planned() {
	pinfold plan --json "$@" | jq -r '[.tasks[] | [.cpus, (.environment | .CUDA_VISIBLE_DEVICES // "0,1,2,3", .FI_CXI_DEVICE_NAME, .OMP_NUM_THREADS),
		(.memory_nodes | if length == 1 then "prefer:\(.[0])" else "default" end)] | join("/")] | join(" ")'
}

case_jobs_get_what_plan_printed() {
	local tasks job output
	use_spank
	numa_cluster
	equal "$(planned --pinfold all,nic)" '6-7/0/cxi0/2/prefer:1 4-5/1/cxi0/2/prefer:1 2-3/2/cxi1/2/prefer:0 0-1/3/cxi1/2/prefer:0'
	job=$(allocate --exclusive --gres=gpu:4)
	for tasks in 1 3 4 8; do equal "$(observed --jobid="$job" -n$tasks --pinfold=all,nic)" "$(planned -n$tasks --pinfold all,nic)"; done
	equal "$(observed --jobid="$job" -n4 -c2 --pinfold=all --gpu-bind=none)" "$(planned -n4 -c2)"

	output=$(run --jobid="$job" -n4 --pinfold=all --show-binding probe)
	equal "$(field gpus "$output")" '0,1,2,3 0,1,2,3 0,1,2,3 0,1,2,3'
	expect "$output" "task 1: CPUs 4-5, devices [^ ]*, local \(cache\); GPU 0 is /dev/gpu0; NIC hsn0; memory prefers NUMA node 1$"
	equal "$(field cpus "$(run --jobid="$job" -n4 "$(pinfold plan --mask)" probe)")" '6-7 4-5 2-3 0-1'

	output=$(run --jobid="$job" -n4 --mpi=pmi2 --pinfold=cpu,omp-bind --export=ALL,LD_LIBRARY_PATH=/lab/hybrid /lab/hybrid/hybrid)
	equal "$(field ranks "$output") / $(field threads "$output")" '4 4 4 4 / 0x40+0x80 0x10+0x20 0x4+0x8 0x1+0x2'

	# A port that dies after slurmd's start is no longer offered.
	ip link set hsn0 down
	equal "$(observed --jobid="$job" -n2 --pinfold=cpu,nic | grep -o 'cxi.' | xargs)" 'cxi1 cxi1'
	ip link set hsn0 up

	switch_to "$PINFOLD"
	equal "$(observed --jobid="$job" -n4 --pinfold=all)" "$(planned -n4)"
	scancel "$job"
	settle

	# On a shared node: another job has the first cache and /dev/gpu0.
	allocate -c2 --gres=gpu:1 >/dev/null
	equal "$(observed -n3 -c2 --gres=gpu:3 --pinfold=cpu,gpu)" '6-7/0///default 2-3/1///default 4-5/2///default'
}

# recipe COMMAND...: runs a block of the manual as a batch job of this one node, and prints its ranks' CPUs.
recipe() {
	{ echo '#!/bin/sh' && "$@" | sed 's/--nodes=2/--nodes=1/; s/task=16/task=2/'; } >script
	as alice sbatch -Q --wait -o out script
	field cpus "$(<out)"
}

# The programs of the recipes are stand-ins that say where they run.
case_the_manuals_recipes() {
	local beside_gpus='6-7 4-5 2-3 0-1'
	use_spank
	numa_cluster
	cd /home/alice || return
	for name in program solver python; do ln -sf /usr/local/bin/probe $name; done
	lstopo-no-graphics -f --disallowed --whole-io node.xml
	PATH=$PATH:$PWD
	equal "$(field cpus "$(as alice bash -c "$(block placement.md one-option)" 2>/dev/null)")" "$beside_gpus"
	printf '#!/bin/sh\nexec /project/tests/vm/programs/launch "$2" /project/tests/vm/programs/await-cpus %s\n' "$beside_gpus" | install /dev/stdin torchrun
	equal "$(recipe block placement.md workers)" "$beside_gpus"
	equal "$(recipe block placement.md mpi)" "$beside_gpus"
	equal "$(recipe block placement.md pytorch)" "$beside_gpus"
	equal "$(field cpus "$(as alice bash -c "$(block placement.md masks)")" | wc -w)" 8
}

case_pairing_goes_by_cache_under_common_options() {
	local option job
	numa_cluster
	job=$(allocate -n4 -c2 --gpus-per-task=1)
	for option in --cpu-bind=cores --cpu-bind=threads --hint=nomultithread --threads-per-core=1 --mem-bind=local; do
		equal "$option $(field cpus "$(run --jobid="$job" -n4 -c2 --gpus-per-task=1 $option probe)")" "$option 4-5 0-1 6-7 2-3"
	done
	equal "$(field cpus "$(run --jobid="$job" -n4 -c2 --gpus-per-task=1 --cpu-bind=map_cpu:0,1,2,3 --export=ALL,SLURM_PINFOLD=cpu probe)")" '0 1 2 3'
}

# Only `omp` sets this variable, and only `nic` the other.
options_in_effect='echo "task=0 options=${OMP_NUM_THREADS:+omp}${FI_CXI_DEVICE_NAME:+nic}"'
options() { field options "$("$@" sh -c "$options_in_effect")"; }

case_who_decides_the_options() {
	local output
	use_spank default=omp,everything
	numa_cluster
	logged "'everything' in plugstack.conf is not one of the options"
	equal "$(options run) $(SLURM_PINFOLD=nic options run) $(SLURM_PINFOLD=nic options run --pinfold=omp,nic)" 'omp nic ompnic'
	equal "$(OMP_NUM_THREADS=7 observed | cut -d/ -f4)" 7
	echo "$options_in_effect" >/tmp/options
	output=$(SLURM_PINFOLD=omp batch --pinfold=nic 'sh /tmp/options; srun sh /tmp/options; srun --export=NONE /bin/sh /tmp/options
		srun --pinfold=omp sh /tmp/options; srun --pinfold=off sh /tmp/options')
	equal "$(grep -o 'options=.*' <<<"$output" | xargs)" 'options= options=nic options=nic options=omp options='
	equal "$(options run --pinfold=+nic) $(options run --pinfold=-omp,+nic)" 'ompnic nic'
	equal "$(options as alice salloc -Q --pinfold=nic srun)" nic

	expect "$(refused --pinfold=cpu,gpus)" "'gpus' in --pinfold is not one of the options cpu, gpu, nic, mem, omp, omp-bind, all and off"
	expect "$(SLURM_PINFOLD=cpus as alice sbatch --wrap true 2>&1 || echo failed)" '^failed'
	expect "$(run --export=ALL,SLURM_PINFOLD=cpus true)" "warning: tasks stay where Slurm put them: 'cpus' in --pinfold or SLURM_PINFOLD"
	settle
	equal "$(node_state)" idle
}
