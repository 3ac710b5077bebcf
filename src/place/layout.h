// The option `cpu`: gives each task slots of its own.
//
// Nearness comes first. As many tasks as can be get their devices' cache, then their NUMA node, then their
// socket. Within that, each is kept to one cache, NUMA node or socket if it fits, and tasks are spread
// evenly over those.
#pragma once

#include <span>
#include <vector>

#include "model/locality.h"
#include "place/cells.h"

namespace pinfold {

// The CPUs of each task. A task without devices has a Reach that is not known.
std::vector<CpuSet> lay_out(const Topology& topology, const CpuSlots& cpu_slots,
                            std::span<const Reach> reaches);

}  // namespace pinfold
