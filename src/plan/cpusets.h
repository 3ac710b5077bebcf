// The job's and the step's cpusets.
#pragma once

#include <vector>

#include "model/node.h"
#include "plan/step_plan.h"
#include "plan/step_request.h"

namespace pinfold {

// Fills in the plan's CPUs. Where they are not those that task/affinity expects, its `masks` are made to
// fit. Throws Error or NodeFault where the step cannot run.
void add_cpusets(const Node& node, const StepRequest& request, StepPlan& plan, std::vector<CpuSet>& masks);

}  // namespace pinfold
