// The option `cpu`: gives each task slots of its own.
//
// Nearness comes first: as many tasks as possible get their devices' cache, then their NUMA node, and then
// their socket. After that, each task is kept inside one cache, NUMA node or socket if it fits, and the tasks
// are spread evenly over those.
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
