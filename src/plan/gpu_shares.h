// Which of a step's GPUs a task is meant to use, where Slurm has given all of them to every task.
#pragma once

#include <span>
#include <vector>

#include "model/gres.h"
#include "model/machine.h"
#include "plan/step_request.h"

namespace pinfold {

// The files of one GPU, as indexes into the node's devices.
using GpuFiles = std::vector<std::size_t>;

// In Slurm's order.
std::vector<GpuFiles> granted_gpus(std::span<const GresDevice> devices, const Grants& grants);

// How many of those GPUs are on a socket that has none of these CPUs.
std::size_t count_remote_gpus(const Machine& machine, std::span<const GresDevice> devices,
                              const Grants& grants, const CpuSet& cpus);

// The step's GPUs in the order in which CUDA or ROCm counts them inside the step.
std::vector<GpuFiles> gpus_in_runtime_order(std::span<const GresDevice> devices, const Grants& grants,
                                            const StepRequest& request);

// Positions in that order.
struct GpuShare {
  std::size_t first;
  std::size_t end;
};

// With as many tasks as GPUs, task r has GPU r. There must be a GPU.
GpuShare share_of(std::size_t task, std::size_t tasks, std::size_t gpus);

// `grants` without the GPUs outside the share.
Grants limited_to_share(Grants grants, std::span<const GpuFiles> gpus, GpuShare share);

}  // namespace pinfold
