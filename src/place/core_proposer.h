// Joins the chooser to the keeper.
#pragma once

#include "coremap/keeper.h"
#include "model/machine.h"

namespace pinfold {

// For a job with these `grants`. All arguments must outlive it.
CoreProposer core_proposer(const Machine& machine, std::span<const GresDevice> devices, const Grants& grants);

}  // namespace pinfold
