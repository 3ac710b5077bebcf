// The plugin's planner, on a step that Slurm has not started.
#pragma once

#include <optional>

#include "command/run/here.h"
#include "place/placement.h"

namespace pinfold {

// Throws Error where the planner fails.
Placement place_or_throw(const FencedStep& step);

// A -c under which all tasks are nearer to their GPUs than with an equal share of the CPUs.
struct NearerSize {
  unsigned cpus_per_task;
  Nearness nearness;
};
std::optional<NearerSize> find_nearer_size(const FencedStep& step, const Placement& placement);

// For a runtime that binds a task to one NUMA node: that of its GPUs if the step has a CPU there, and else
// the one with most of the task's CPUs.
unsigned main_numa_node(const FencedStep& step, const TaskPlacement& task);

}  // namespace pinfold
