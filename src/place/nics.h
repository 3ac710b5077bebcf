// The word `nic`: the nearest fast NICs for each task.
#pragma once

#include <span>
#include <vector>

#include "place/placement.h"

namespace pinfold {

// Those that jobs should use, as indexes into Topology::nics. A management port is never among them.
std::vector<std::size_t> fast_nics(const Topology& topology);

// Gives each task the nearest for each of its GPUs, or else for its CPUs. NICs that are equally near take
// turns. False if some task gets none.
bool add_nics(const FencedStep& step, Placement& placement);

// What makes UCX and libfabric use these NICs.
std::vector<Variable> nic_variables(const Topology& topology, std::span<const std::size_t> nics);

}  // namespace pinfold
