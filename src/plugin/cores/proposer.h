// Joins the chooser to the keeper.
#pragma once

#include "coremap/keeper.h"
#include "model/machine.h"

namespace pinfold {

// For `request`, on a node where jobs can have the CPUs that `usable` gives. All arguments must outlive it.
CoreProposer core_proposer(const Machine& machine, std::span<const GresDevice> devices,
                           const CoreRequest& request, std::function<CpuSet()> usable);

}  // namespace pinfold
