// choose-cores in slurmstepd.
#pragma once

#include "fence/allocation.h"
#include "model/node.h"
#include "plugin/stepd/cgroups.h"
#include "spool/spool.h"

namespace pinfold {

// Turns the allocation's abstract cores into real ones, which the step holds from now on, and moves its masks
// with them. It must come after the cgroups are made, and before any cpuset is written. Throws Error where no
// cores are safe.
void take_real_cores(const pinfold_host& host, const Node& node, const Spool& spool,
                     const StepCgroups& cgroups, const pinfold_step& step, StepAllocation& allocation);

}  // namespace pinfold
