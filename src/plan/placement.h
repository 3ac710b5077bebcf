// Decides which task runs on which of the step's CPUs: as Slurm has it, paired, or laid out on request.
#pragma once

#include <vector>

#include "model/node.h"
#include "plan/step_plan.h"
#include "plan/step_request.h"

namespace pinfold {

// Fills in the plan's placement, and each task's CPUs and meant devices. `masks` are task/affinity's, made
// to fit the step's cpuset.
void add_placement(const Node& node, const StepRequest& request, std::vector<CpuSet> masks, StepPlan& plan);

}  // namespace pinfold
