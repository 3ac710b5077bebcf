"""Sums the ranks over gloo, reads from a DataLoader with workers, and prints what each process really has.

With the argument `accelerate` or `lightning`, that library sets up the ranks.
"""

import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, Dataset


def cpus() -> str:
    return ",".join(map(str, sorted(os.sched_getaffinity(0))))


class Places(Dataset):
    """Each item is the CPUs of the loader's worker that made it."""

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: int) -> str:
        # OpenMP may widen the mask of a fork, and pinfold needs a moment to narrow it again.
        for _ in range(100):
            if os.sched_getaffinity(0) <= os.sched_getaffinity(os.getppid()):
                break
            time.sleep(0.1)
        return cpus()


def report() -> None:
    total = torch.tensor(dist.get_rank() + 1)
    dist.all_reduce(total)
    loaders = sorted(set(DataLoader(Places(), batch_size=None, num_workers=2)))
    memory = Path("/proc/self/numa_maps").read_text().split()[1]
    sys.stdout.write(
        f"task={dist.get_rank()} sum={int(total)} cpus={cpus()} loaders={'+'.join(loaders)} memory={memory}"
        f" threads={torch.get_num_threads()} cuda={os.environ.get('CUDA_VISIBLE_DEVICES', '')}\n"
    )


library = sys.argv[1] if len(sys.argv) > 1 else "torch"
if library == "accelerate":
    from accelerate import PartialState

    PartialState(cpu=True, backend="gloo")
elif library == "lightning":
    from lightning.fabric import Fabric

    Fabric(accelerator="cpu", strategy="ddp", devices=int(os.environ.get("SLURM_NTASKS", "2"))).launch()
else:
    if "RANK" not in os.environ:
        os.environ.update(RANK=os.environ["SLURM_PROCID"], WORLD_SIZE=os.environ["SLURM_NTASKS"])
    dist.init_process_group("gloo")
report()
dist.destroy_process_group()
