# shellcheck shell=bash
# The parts of tests/run. Each is listed here and nowhere else. The long ones come first, so that no core is idle at the end.
#   host NAME WHEN DESCRIPTION                            runs tests/host/NAME
#   node NAME WHEN DESCRIPTION BUILD VM_OPTIONS SUITES    runs the function BUILD, and then boots tests/lab/vm
# WHEN names the runs that have the part: quick (no argument), more, or all. Without any, it runs only by its name.
# In `quick` and `more`, a node runs its cases in tests/vm/sample. Any suite can be named on any node.

# The tree that the caller names is for the nodes 26.05 and own alone.
own_tree=${PINFOLD_SLURM_SOURCE:-}
unset PINFOLD_SLURM_SOURCE
here=$(host_suite)

native() { tests/lab/image "$here" & tests/lab/build-host && wait $!; }
packaged() { tests/lab/build "$1"; }
with_faulty_builds() { tests/lab/build "$@" && tests/lab/misbuild "$1" && { sampling || tests/lab/build-earlier "$1"; }; }
unstable() { with_faulty_builds sid "$own_tree"; }
with_mpi() { tests/lab/build "$1" && tests/lab/build-hybrid "$1"; }
with_programs() { tests/lab/image-programs && tests/lab/build trixie; }
with_sanitizers() { tests/lab/build-sanitized trixie; }
as_on_rhel_8() { tests/lab/build-old && tests/host/old; }
for_arm() { tests/lab/build-arm; }
for_own_slurm() { tests/lab/build-own own "${PINFOLD_SLURM_PREFIX:-}" "$own_tree"; }
for_own_slurm_with_mpi() { with_mpi "$here" && for_own_slurm && cp -r "build/$here/hybrid" build/own/; }

everything='differential random gres incidents pairing harmless workers following spank cores masks records proof hardware
	memory users setup command health audit autodetect monitor fleet install upgrade soak'
on_v1='random gres proof:device_rules_that_only_seem_to_be_set proof:extern_step hardware:cpus_offline_and_back
	hardware:running_job_loses_its_core_on_v1 memory:late_oom_kills audit:sees_missing_fences_whatever_a_job_is_named
	audit:passes_over_an_empty_freezer_group audit:a_process_of_root_that_is_named_like_slurmstepd
	users:no_user_can_drain_the_node setup:slurmd_in_a_container health cores masks records upgrade'
four_caches='-t 1x8x1 -d 2x2 -n identity -g 2,0,3,1 -e 0,3,2'

node native quick "the Slurm of this machine's Debian, with the build that the unit tests use" native "-s $here -b native" incidents
node 24.11 'more all' "Debian 13's Slurm" 'with_faulty_builds trixie' '-s trixie' "$everything mutation"
node 26.05 all 'Debian unstable; skipped where Debian has no source for it and PINFOLD_SLURM_SOURCE names no tree' \
	unstable '-s sid' "$everything"
node 22.05-v1 'more all' "Debian 12's Slurm, on cgroup v1" 'with_faulty_builds bookworm' '-s bookworm -c v1' "$on_v1"
node old 'more all' 'the .rpm of a toolchain like that of RHEL 8, and its unit and command tests; skipped without micromamba' \
	as_on_rhel_8 '-s bookworm -c v1 -b old' 'differential rpm'
host sanitized 'more all' 'the unit, step and command tests under ASan and UBSan, and a short run of libFuzzer'
node 22.05-v2 all "Debian 12's Slurm, on cgroup v2" 'with_faulty_builds bookworm' '-s bookworm' \
	'random incidents:c_allocation_with_reserved_cores monitor:status upgrade workers following spank cores'
host unit 'quick all' 'the unit, step and command tests, and what the build makes'
host lint 'quick all' 'clang-format, clang-tidy, shellcheck, ruff, and the docs against the code'
host analysis 'more all' "clang-tidy's path analysis, and its other checks on the benchmarks and fuzzers"
node 22.05-numa 'more all' 'one socket with two NUMA nodes, four caches, GPUs out of order, and NICs' \
	'with_mpi bookworm' "-s bookworm $four_caches" placement
node 24.11-wide all 'two sockets of four cores without SMT, each with two NUMA nodes' \
	'packaged trixie' '-s trixie -t 2x4x1 -d 2x1 -n identity -g 1,0,3,2' 'masks records:forecast'
node gb200 'more all' 'the shape of a GB200: two sockets with two GPUs each, and 34 NUMA nodes' \
	'packaged trixie' '-s trixie -G -t 2x4x1 -n identity -g 0,0,1,1' grace
node gh200 'more all' 'the shape of four GH200, on cgroup v1: a socket for each GPU, and 36 NUMA nodes' \
	'packaged bookworm' '-s bookworm -c v1 -G -t 4x2x1 -n identity -g 0,1,2,3' grace
node 24.11-plain 'more all' '24.11, with the task plugin that does without libcgroup' 'packaged trixie' '-s trixie -p' random

node arm '' "Debian's kernel and Slurm for 64-bit Arm, in this machine's release" for_arm "-s $here -A -b arm64" 'incidents cores masks'
node arm-numa '' 'the same, on the hardware of 22.05-numa' for_arm "-s $here -A -b arm64 $four_caches" placement
host aarch64 '' 'the unit, step and command tests, cross-built for Arm and emulated'
node 24.11-asan '' '24.11, with the task plugin and its shim under ASan and UBSan' \
	with_sanitizers '-s trixie -b trixie-sanitized' 'differential gres incidents pairing'
node 24.11-programs '' 'real PyTorch, MPI, UCX and libfabric; skipped without micromamba' with_programs '-s trixie -P -e 0,1' programs
node own '' 'the Slurm in PINFOLD_SLURM_PREFIX, built from PINFOLD_SLURM_SOURCE as tests/lab/build-own says' \
	for_own_slurm "-s $here -b own" 'differential gres incidents pairing monitor audit:agrees_with_the_tasks_under_both_plugins'
node own-numa '' 'that Slurm, on the hardware of 22.05-numa' for_own_slurm_with_mpi "-s $here -b own $four_caches" placement
host bench '' 'the benchmarks, with their time limits'
host lab '' "the lab's own recovery from a kernel panic"
