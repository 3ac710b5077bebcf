#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031,SC2016 # helpers.bash sets and reads the variables; workers' scripts are quoted
# `pinfold run` on two real CPUs, which hwloc is told are two sockets. /dev/zero stands in for GPU 0, beside the
# second of them, and /dev/null for GPU 1, beside the first. tests/vm/workers.sh has real jobs.
load helpers

two_sockets() {
	read -r first second _ < <(hwloc-calc --po -I pu --sep ' ' "$(hwloc-bind --get)")
	[ -n "$second" ] || skip "this needs two CPUs"
	site 'Sockets=2 CoresPerSocket=1 Gres=gpu:2' $'Name=gpu File=/dev/zero Cores=1\nName=gpu File=/dev/null Cores=0'
	echo 'echo "$(taskset -pc $$ | sed "s/.*: //")/$CUDA_VISIBLE_DEVICES/$OMP_NUM_THREADS"' >worker
	both=$(taskset -c "$first,$second" sh worker | cut -d/ -f1)
}

# launch COUNT RANK_VARIABLE COUNT_VARIABLE COMMAND...: as a launcher that has those two CPUs, and the variables in
# `given`. Prints what the workers print, on one line. Their errors go to the file `said`.
launch() {
	env -i PATH="${PINFOLD%/*}:$PATH" HWLOC_SYNTHETIC="package:2 core:1 pu:1(indexes=$first,$second)" SLURM_CONF=slurm.conf \
		SLURMD_NODENAME=n1 CUDA_VISIBLE_DEVICES=0,1 "${given[@]}" taskset -c "$first,$second" sh -ec '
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
	two_sockets
	equal "$(launch 1 A B pinfold run sh worker)" "$both/0,1/"
	said_once 'runs without placement: no launcher'
	equal "$(torchrun 1 LOCAL_RANK=x pinfold run sh worker)" "$both/0,1/"
	said_once "LOCAL_RANK is 'x'"
	equal "$(torchrun 2 sh -c 'CUDA_VISIBLE_DEVICES=$LOCAL_RANK pinfold run sh worker')" "$both/0/ $both/1/"
	said_once 'GPUs of its own'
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
