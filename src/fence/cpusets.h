// The job's and the step's cpusets.
#pragma once

#include "fence/fence.h"

namespace pinfold {

// Fills in the fence's CPUs and masks from its allocation. Throws Error or NodeFault where the step cannot
// run.
void add_cpusets(const Node& node, Fence& fence);

}  // namespace pinfold
