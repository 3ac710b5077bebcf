# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # cluster.sh reads the settings; scripts for jobs are in single quotes
# Real launchers and libraries say what they got, on the node that tests/run calls 24.11-programs. Socket 0 is NUMA
# node 0, with the even CPUs, GPUs 0 and 1, and one network card. Socket 1 has the rest. No GPU computes.

even=0,2,4,6 odd=1,3,5,7
train=/project/tests/vm/programs/train.py
ranks=/project/tests/vm/programs/ranks.py

# programs_cluster [SETTING...]
programs_cluster() {
	[ -d /opt/torch ] || skip "this is not the node 24.11-programs"
	export PATH=/opt/torch/bin:/opt/apptainer/bin:$PATH MASTER_ADDR=127.0.0.2 MASTER_PORT=29500 GLOO_SOCKET_IFNAME=lo
	GRES_CONF=$(</project/etc/gres.conf) MEMORY=5000
	use_spank "$@"
	cluster_up
}

# Users cannot write Python's bytecode there, so root imports PyTorch first.
torch_cluster() {
	programs_cluster "$@"
	[ -e /opt/torch/compiled ] || { python -c 'import torch.distributed.run' && touch /opt/torch/compiled; }
}

# job SBATCH_OPTION... SCRIPT: a job with the whole node. Prints its output, which also goes into the test's log.
job() {
	local output
	setpriv --reuid=alice --regid=alice --init-groups env HOME=/home/alice sbatch -Q --wait -o /home/alice/out --exclusive \
		--mem=4800 --gres=gpu:4 "${@:1:$#-1}" --wrap "${!#}" || fail "$(</home/alice/out)"
	output=$(</home/alice/out)
	{ echo "\$ ${!#}" && grep '^task=\|^pinfold' <<<"$output" | sort; } | sed 's/^/# /' >&2
	echo "$output"
}

# got OUTPUT FIELD...: those fields of all ranks, separated by slashes.
got() {
	local name
	for name in "${@:2}"; do field "$name" "$1"; done | paste -sd /
}

case_torchrun_by_default_and_under_all() {
	local all=0,1,2,3,4,5,6,7
	torch_cluster default=all
	equal "$(got "$(job "torchrun --nproc-per-node=2 $train")" sum cpus loaders memory cuda)" \
		"3 3/$all $all/$all $all/default default/0,1,2,3 0,1,2,3"
	equal "$(got "$(job --pinfold=all "srun -n1 torchrun --nproc-per-node=2 $train")" sum cpus loaders cuda)" \
		"3 3/0,4 2,6/0,4 2,6/0,1,2,3 0,1,2,3"
}

case_torchrun_with_pinfold_run() {
	torch_cluster
	equal "$(got "$(job "torchrun --nproc-per-node=2 --no-python pinfold run python $train")" sum cpus loaders memory cuda)" \
		'3 3/0,4 2,6/0,4 2,6/prefer:0 prefer:0/0,1,2,3 0,1,2,3'
	equal "$(got "$(job "CUDA_VISIBLE_DEVICES=3,0 pinfold run torchrun --nproc-per-node=2 $train")" sum cpus loaders)" \
		'3 3/3,7 0,4/3,7 0,4'
}

# under_both COMMAND...: runs it under each task plugin.
under_both() {
	local plugin
	for plugin in "$PINFOLD" "$STOCK"; do
		switch_to "$plugin,task/affinity"
		echo "# under $plugin"
		"$@"
	done
}

# follows CPUS SCRIPT: with the one option, two workers and their loaders have those CPUs.
follows() { equal "$(got "$(job --pinfold=cpu --show-binding "$2")" sum cpus loaders)" "3 3/$1/$1"; }

case_one_option_for_torchrun_that_restarts() {
	torch_cluster
	cat >/tmp/fail-once <<-SCRIPT
		[ "\$TORCHELASTIC_RESTART_COUNT" = 1 ] && exec python $train
	SCRIPT
	under_both follows '0,4 2,6' 'torchrun --nproc-per-node=2 --max-restarts=1 --no-python sh /tmp/fail-once'
}

# The image has the node's /usr/lib and /opt/torch, and so neither pinfold's command nor Slurm's config.
case_one_option_for_torchrun_in_apptainer() {
	local image=/srv/torch name
	torch_cluster
	mkdir -p $image/{usr/{bin,lib,lib64},opt/torch,project,etc,proc,sys,dev,tmp,var/tmp,home/alice}
	for name in bin lib lib64; do ln -sfn usr/$name $image/$name; done
	cp /usr/bin/{sh,env} $image/usr/bin/
	cp /etc/{passwd,group,hosts} $image/etc/
	under_both follows '1,5 0,4' "CUDA_VISIBLE_DEVICES=2,0 apptainer exec --pid -B /usr/lib,/usr/lib64,/opt/torch,/project $image \
		/opt/torch/bin/torchrun --nproc-per-node=2 $train"
}

case_one_option_for_accelerate() {
	torch_cluster
	under_both follows '3,7 2,6' "accelerate launch --multi_gpu --num_processes=2 --gpu_ids=3,1 $train accelerate"
}

case_one_option_for_lightnings_own_launcher() {
	torch_cluster
	under_both follows '0,4 2,6' "env -u SLURM_NTASKS python $train lightning"
}

open_mpi_is_followed() {
	local output
	equal "$(got "$(job -n2 --pinfold=cpu "mpirun.openmpi --bind-to none python $ranks")" sum cpus child)" "3 3/$even $odd/$even $odd"
	output=$(job -n2 --pinfold=cpu --show-binding "mpirun.openmpi python $ranks")
	equal "$(got "$output" cpus) $(grep -c 'bound already' <<<"$output")" '0,4 2,6 2'
}

case_one_option_for_open_mpi() {
	programs_cluster
	under_both open_mpi_is_followed
}

# pinfold gives the task four threads, one for each core. The GPUs are in another order than on the bus.
case_accelerate_with_pinfold_run() {
	torch_cluster
	equal "$(got "$(job "srun -n1 --pinfold=omp accelerate launch --multi_gpu --num_processes=2 --gpu_ids=2,3,0,1 \
		--no_python pinfold run python $train accelerate")" sum cpus loaders threads cuda)" \
		'3 3/1,5 3,7/1,5 3,7/2 2/2,3,0,1 2,3,0,1'
}

case_loaders_under_srun() {
	torch_cluster
	equal "$(got "$(job --pinfold=all "srun -n2 python $train")" sum cpus loaders threads cuda)" \
		"3 3/$even $odd/$even $odd/2 2/0,1 2,3"
	equal "$(got "$(job --pinfold=all,omp-bind "srun -n2 python $train")" sum loaders)" '3 3/0,4 1,5'
}

case_lightning() {
	torch_cluster
	equal "$(got "$(job --ntasks-per-node=2 "srun --pinfold=cpu,mem python $train lightning")" sum cpus loaders memory cuda)" \
		"3 3/$even $odd/$even $odd/prefer:0 prefer:1/0,1,2,3 0,1,2,3"
}

case_open_mpi_under_mpirun() {
	local output
	programs_cluster
	# By default, mpirun puts both ranks on socket 0, and pinfold leaves them there.
	equal "$(got "$(job -n2 "mpirun.openmpi python $ranks")" sum cpus memory)" '3 3/0,4 2,6/default default'
	output=$(job -n2 "mpirun.openmpi pinfold run python $ranks")
	equal "$(got "$output" sum cpus memory)" '3 3/0,4 2,6/prefer:0 prefer:0'
	equal "$(grep -c '^pinfold: .*--bind-to none' <<<"$output")" 1
	equal "$(got "$(job -n2 "mpirun.openmpi --bind-to none pinfold run --pinfold=all python $ranks")" sum cpus child memory threads cuda)" \
		"3 3/$even $odd/$even $odd/prefer:0 prefer:1/2 2/0,1 2,3"
}

case_open_mpi_under_srun() {
	programs_cluster
	equal "$(got "$(job --pinfold=all "srun -n2 --mpi=pmix python $ranks")" sum cpus child threads cuda)" \
		"3 3/$even $odd/$even $odd/2 2/0,1 2,3"
	equal "$(got "$(job --pinfold=all,omp-bind "srun -n2 --mpi=pmix python $ranks")" sum cpus child)" "3 3/$even $odd/0,4 1,5"
}

# MPICH's mpirun starts its helper through srun, and binds no rank unless it is told to.
case_mpich_under_mpirun() {
	local rank='sh -c "SLURM_PROCID=\$PMI_RANK probe"'
	programs_cluster
	equal "$(got "$(job -n2 "mpirun.mpich pinfold run $rank")" cpus)" "$even $odd"
	equal "$(got "$(job -n2 "mpirun.mpich -bind-to core pinfold run $rank")" cpus)" '0,4 2,6'
}

# Makes rxeN on the card of socket N.
add_soft_roce() {
	local card socket
	[ ! -d /sys/class/infiniband/rxe0 ] || return 0
	modprobe -a virtio_net rdma_rxe ib_uverbs
	for card in /sys/class/net/eth*; do
		socket=$(<"$card/device/../numa_node")
		ip addr add "10.0.$socket.1/24" dev "${card##*/}"
		ip link set "${card##*/}" up
		rdma link add "rxe$socket" type rxe netdev "${card##*/}"
	done
	chmod 666 /dev/infiniband/*
}

case_ucx_and_libfabric() {
	local both=rxe0,rxe1
	[ -d /opt/torch ] && add_soft_roce
	programs_cluster nics=rxe0,rxe1
	install /dev/stdin /usr/local/bin/cards <<-'SCRIPT'
		#!/bin/sh
		named() { grep -o 'rxe[0-9]' | sort -u | paste -sd ,; }
		echo "task=${OMPI_COMM_WORLD_RANK:-$SLURM_PROCID} ucx=$(ucx_info -p -u t | grep ' resource ' | named) libfabric=$(fi_info -p verbs | named)"
	SCRIPT
	equal "$(got "$(job 'srun -n2 cards')" ucx libfabric)" "$both $both/$both $both"
	equal "$(got "$(job --pinfold=all 'srun -n2 cards')" ucx libfabric)" "rxe0 rxe1/$both $both"
	equal "$(got "$(job --pinfold=all 'UCX_TLS=tcp srun -n2 sh -c "ucx_info -p -u t >/dev/null && probe"')" task)" '0 1'
	equal "$(got "$(job --pinfold=cpu,nic 'srun -n2 cards')" ucx libfabric)" 'rxe0 rxe1/rxe0 rxe1'
	equal "$(got "$(job -n2 'mpirun.openmpi --bind-to none pinfold run --pinfold=+nic cards')" ucx libfabric)" 'rxe0 rxe1/rxe0 rxe1'
}
