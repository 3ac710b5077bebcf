# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034,SC2016 # the tests set and read the variables; the worker's script is quoted
# Two real CPUs, which hwloc is told are two sockets. /dev/zero stands in for GPU 0, beside the second of them, and
# /dev/null for GPU 1, beside the first.

two_sockets() {
	read -r first second _ < <(hwloc-calc --po -I pu --sep ' ' "$(hwloc-bind --get)")
	[ -n "$second" ] || skip "this needs two CPUs"
	site 'Sockets=2 CoresPerSocket=1 Gres=gpu:2' $'Name=gpu File=/dev/zero Cores=1\nName=gpu File=/dev/null Cores=0'
	echo 'echo "$(taskset -pc $$ | sed "s/.*: //")/$CUDA_VISIBLE_DEVICES/$OMP_NUM_THREADS"' >worker
	both=$(taskset -c "$first,$second" sh worker | cut -d/ -f1)
}

# Runs a command on those CPUs, with the variables in `given`. A shell stays above it, as a batch script would.
on_two_sockets() {
	env -i PATH="${PINFOLD%/*}:$project/tests/vm/programs:$PATH" HWLOC_SYNTHETIC="package:2 core:1 pu:1(indexes=$first,$second)" \
		SLURM_CONF=slurm.conf SLURMD_NODENAME=n1 CUDA_VISIBLE_DEVICES=0,1 "${given[@]}" taskset -c "$first,$second" sh -c '"$@"; exit' sh "$@"
}
