#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031,SC2016 # helpers.bash sets and reads the variables; workers' scripts are quoted
# `pinfold run` in front of a worker. tests/vm/workers.sh has real jobs.
load helpers
load two_sockets

# launch COUNT RANK_VARIABLE COUNT_VARIABLE COMMAND...: as a launcher that has those two CPUs, and the variables in
# `given`. Prints what the workers print, on one line. Their errors go to the file `said`.
launch() {
	on_two_sockets sh -ec '
		count=$1 rank_variable=$2 count_variable=$3
		shift 3
		for rank in $(seq 0 $((count - 1))); do env "$rank_variable=$rank" "$count_variable=$count" "$@"; done' sh "$@" 2>said | xargs
}

torchrun() { launch "$1" LOCAL_RANK LOCAL_WORLD_SIZE TORCHELASTIC_RUN_ID=1 "${@:2}"; }
mpirun() { launch "$1" OMPI_COMM_WORLD_LOCAL_RANK OMPI_COMM_WORLD_LOCAL_SIZE "${@:2}"; }
said_once() { equal "$(wc -l <said)" 1 && grep -E -- "$1" said; }

@test "each launcher's workers get the CPU beside their GPU, and see all GPUs" {
	two_sockets
	local names given=(SLURM_LOCALID=0)
	for names in LOCAL_RANK:LOCAL_WORLD_SIZE LOCAL_RANK:LOCAL_SIZE MPI_LOCALRANKID:MPI_LOCALNRANKS \
		OMPI_COMM_WORLD_LOCAL_RANK:OMPI_COMM_WORLD_LOCAL_SIZE; do
		equal "$(launch 2 "${names%:*}" "${names#*:}" pinfold run --pinfold=cpu sh worker)" "$second/0,1/ $first/0,1/"
		equal "$(cat said)" ''
	done
	equal "$(torchrun 2 sh -c 'pinfold run --pinfold cpu -- sh worker; true')" "$second/0,1/ $first/0,1/"
	equal "$(torchrun 2 pinfold run --pinfold=+gpu,omp,-mem --show-binding sh worker)" "$second/0/1 $first/1/1"
	grep "^pinfold: worker 1: CPUs $first, devices /dev/null " said
}

@test "GPUs count in the order of CUDA_VISIBLE_DEVICES" {
	two_sockets
	local given=(CUDA_VISIBLE_DEVICES="1,0")
	equal "$(torchrun 2 pinfold run --pinfold=cpu,gpu sh worker)" "$first/1/ $second/0/"
	equal "$(torchrun 1 sh -c 'pinfold plan --here --json | jq -r ".tasks[].cpus"')" "$first $second"
}

@test "a process with a GPU of its own is beside it, with a rank or without" {
	skip_in_emulator 'sets no memory policy'
	two_sockets
	equal "$(torchrun 2 sh -c 'CUDA_VISIBLE_DEVICES=$LOCAL_RANK pinfold run sh worker')" "$second/0/ $first/1/"
	equal "$(launch 2 CUDA_VISIBLE_DEVICES UNUSED pinfold run sh worker)" "$second/0/ $first/1/"
	equal "$(cat said)" ''
}

@test "DeepSpeed's --local_rank goes to the worker" {
	two_sockets
	equal "$(launch 2 LOCAL_RANK LOCAL_SIZE sh -c 'exec pinfold --local_rank=$LOCAL_RANK run sh worker')" "$second/0,1/ $first/0,1/"
	equal "$(pinfold --local_rank=3 run --pinfold=off echo a b)" 'a b --local_rank=3'
}

@test "plan --here names the device files, and refuses the shell of salloc" {
	two_sockets
	on_two_sockets pinfold plan --here | grep -E "^0 +$second +0 \(/dev/zero\)"
	rejects 'outside the CPUs and GPUs of its job' on_two_sockets env -u SLURMD_NODENAME SLURM_JOB_ID=7 pinfold plan --here
}

@test "a mask that was made for one rank stays" {
	two_sockets
	equal "$(mpirun 2 taskset -c "$first" pinfold run --pinfold=cpu,gpu,omp sh worker)" "$first/0/1 $first/1/1"
	said_once 'keep the CPUs that they are bound to.*mpirun --bind-to none'
}

@test "a thread count is divided only if pinfold set it" {
	two_sockets
	local given=(OMP_NUM_THREADS=8 'SLURM_PINFOLD_SET=OMP_NUM_THREADS=8;')
	equal "$(torchrun 2 pinfold run --pinfold=cpu sh worker)" "$second/0,1/4 $first/0,1/4"
	given=(OMP_NUM_THREADS=6 'SLURM_PINFOLD_SET=OMP_NUM_THREADS=8;')
	equal "$(torchrun 2 pinfold run --pinfold=cpu,omp sh worker)" "$second/0,1/6 $first/0,1/6"
	# torchrun's own 1 is no choice of the user's.
	given=()
	equal "$(torchrun 1 OMP_NUM_THREADS=1 pinfold run --pinfold=omp sh worker)" "$both/0,1/2"
}

@test "where it cannot place, it says so once and runs the command" {
	skip_in_emulator 'sets no memory policy'
	two_sockets
	equal "$(launch 1 A B pinfold run sh worker)" "$both/0,1/"
	said_once 'no launcher has given the command a rank'
	equal "$(torchrun 1 LOCAL_RANK=x pinfold run sh worker)" "$both/0,1/"
	said_once "LOCAL_RANK is 'x'"
	local given=(CUDA_VISIBLE_DEVICES=GPU-1f0e)
	equal "$(torchrun 2 pinfold run sh worker)" "$both/GPU-1f0e/ $both/GPU-1f0e/"
	said_once 'cannot tell which GPUs'
}

@test "the command keeps its arguments, its process and its exit status" {
	equal "$(pinfold run --pinfold=off printf '%s|' --json -- --help '' 'a b')" '--json|--|--help||a b|'
	sh -c 'echo $$; exec "$0" run -- sh -c "echo \$\$"' "$PINFOLD" >pids
	equal "$(uniq -c pids | awk '{ print $1 }')" 2
	run -7 "$PINFOLD" run sh -c 'exit 7'
	run -127 "$PINFOLD" run ./absent
	run -126 "$PINFOLD" run ./slurm.conf
	rejects 'needs a command' pinfold run --
	rejects "'cpus' in --pinfold is not one of" pinfold run --pinfold=cpus true
}
