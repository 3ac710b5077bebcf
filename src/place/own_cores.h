// The option `cpu`: cores of its own for each task, beside its GPUs.
#pragma once

#include "place/placement.h"

namespace pinfold {

// A mask for each task. `placement` has Slurm's masks, and takes the warnings.
std::vector<CpuSet> own_cores(const FencedStep& step, Placement& placement);

}  // namespace pinfold
