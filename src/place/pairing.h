// Brings tasks next to their devices. Each task keeps the devices that Slurm gives it; only CPUs move.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "place/placement.h"

namespace pinfold {

// Why this step's tasks must stay where they are, if they must.
std::optional<Reason> obstacle_to_pairing(const FencedStep& step);

// One mask for each task in place of Slurm's, or nothing where those are as good.
std::optional<std::vector<CpuSet>> pair_tasks(const FencedStep& step, std::span<const TaskPlacement> tasks);

// For tasks with a mask each. Deals the masks out again so that the most tasks are local, then the most on
// their devices' NUMA node, and then on their cache. Nothing where no deal is better.
std::optional<std::vector<CpuSet>> permute_masks(std::span<const CpuSet> masks,
                                                 std::span<const Reach> reaches);

// For tasks that share `cpus`. Narrows each to those near its devices, if these are enough to give
// `cpus_per_task` to every task that will use them. Nothing where no task can be narrowed.
std::optional<std::vector<CpuSet>> narrow_masks(const CpuSet& cpus, unsigned cpus_per_task,
                                                std::span<const Reach> reaches);

}  // namespace pinfold
