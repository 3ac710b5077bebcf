// The options `gpu`, `nic`, `mem`, `omp` and `omp-bind`: what a task sets for itself once its CPUs are known.
#pragma once

#include "place/placement.h"

namespace pinfold {

void add_task_settings(const FencedStep& step, Placement& placement);

}  // namespace pinfold
