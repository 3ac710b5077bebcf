// Moves task/affinity's masks from the cores that it was shown to those that the step really has.
#pragma once

#include <span>
#include <vector>

#include "coremap/core_map.h"
#include "model/machine.h"

namespace pinfold {

// Each mask is cut to the `step`'s cores as `shown` has them, and then moved thread by thread. So a task has
// as many CPUs as before, and tasks that were apart stay apart. A mask with nothing left gets all of the
// step's.
std::vector<CpuSet> translate_masks(const Machine& machine, std::span<const CpuSet> masks,
                                    const CoreSet& step, const CorePairs& shown, const CorePairs& real);

}  // namespace pinfold
