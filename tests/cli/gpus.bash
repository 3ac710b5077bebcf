# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # helpers.bash and the tests set and read the variables
# Two machines of four GPUs, each with the gres.conf that is right for it.

two_sockets() { machine "$interleaved" Package 0 0 1 1; }
right=$'Name=gpu File=/dev/nvidia[0-1] Cores=0-1\nName=gpu File=/dev/nvidia[2-3] Cores=2-3'

# One socket of four caches, whose GPUs are not in the order of the cores.
one_socket() {
	machine 'package:1 l3:4 core:2 pu:2' L3Cache 2 3 0 1
	by_cache=$(printf 'Name=gpu File=/dev/nvidia%s Cores=%s\n' 0 4-5 1 6-7 2 0-1 3 2-3)
}
