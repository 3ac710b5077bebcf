// Which of a step's GPUs a task is to use, where Slurm has given all of them to every task.
#pragma once

#include <span>
#include <vector>

#include "model/gres.h"
#include "place/variables.h"

namespace pinfold {

// The file by which AMD's or Intel's runtime knows a GPU. Null for others. A site may list the render node of
// an NVIDIA GPU too, to fence EGL.
const GresDevice* render_node_of(std::span<const GresDevice> devices, const Gres& gpu);
// Whether the node's GPUs have such files.
bool has_render_nodes(std::span<const GresDevice> devices);

// The step's GPUs in the order in which CUDA or ROCm counts them inside the step.
std::vector<Gres> gpus_in_runtime_order(std::span<const GresDevice> devices, const Grants& grants,
                                        std::span<const Variable> gpu_variables = {});

// Slurm names the GPUs of `named` by their positions among those of `open`, in its own order. A runtime may
// count in another order. This gives the GPUs that the runtime finds at those positions.
Grants as_the_runtime_reads(std::span<const GresDevice> devices, const Grants& open,
                            std::span<const Gres> runtime_order, const Grants& named);

// A range of positions in the runtime's order.
struct GpuShare {
  std::size_t first;
  std::size_t end;
};

// With as many tasks as GPUs, task r has GPU r. There must be a GPU.
GpuShare share_of(std::size_t task, std::size_t tasks, std::size_t gpus);

// For each task, `grants` without the GPUs outside its share.
std::vector<Grants> shares_by_rank(const Grants& grants, std::span<const Gres> gpus, std::size_t tasks);

}  // namespace pinfold
