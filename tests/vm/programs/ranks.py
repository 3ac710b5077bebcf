"""Sums the ranks with Open MPI, loads GCC's OpenMP, forks, and prints what the rank and its child really have."""

import ctypes
import os
import sys
from pathlib import Path


def cpus() -> str:
    return ",".join(map(str, sorted(os.sched_getaffinity(0))))


def cpus_of_a_child() -> str:
    reader, writer = os.pipe()
    if os.fork() == 0:
        os.write(writer, cpus().encode())
        os._exit(0)
    os.wait()
    return os.read(reader, 4096).decode()


mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
world, integer, addition = (
    ctypes.byref(ctypes.c_char.in_dll(mpi, f"ompi_mpi_{name}")) for name in ("comm_world", "int", "op_sum")
)
rank, total = ctypes.c_int(), ctypes.c_int()
mpi.MPI_Init(None, None)
mpi.MPI_Comm_rank(world, ctypes.byref(rank))
mpi.MPI_Allreduce(ctypes.byref(ctypes.c_int(rank.value + 1)), ctypes.byref(total), 1, integer, addition, world)
mpi.MPI_Finalize()

before_openmp = cpus()
# By its path, since conda's library of that name is LLVM's.
threads = ctypes.CDLL("/usr/lib/x86_64-linux-gnu/libgomp.so.1").omp_get_max_threads()
memory = Path("/proc/self/numa_maps").read_text().split()[1]
sys.stdout.write(
    f"task={rank.value} sum={total.value} cpus={before_openmp} child={cpus_of_a_child()} memory={memory}"
    f" threads={threads} cuda={os.environ.get('CUDA_VISIBLE_DEVICES', '')}\n"
)
