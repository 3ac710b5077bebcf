// The option `gpu`: each task sees only its own GPUs. The fence stays the step's, so that tasks can still
// reach each other's.
#pragma once

#include "place/placement.h"

namespace pinfold {

void narrow_gpu_variables(const FencedStep& step, Placement& placement);

}  // namespace pinfold
