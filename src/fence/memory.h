// The memory limits that cgroup.conf makes of an allocation.
#pragma once

#include <cstdint>

#include "model/node_config.h"

namespace pinfold {

// The limits for an allocation of this size; 0 stands for all of the node's memory.
pinfold_memory_limits memory_limits(const NodeConfig& config, std::uint64_t allocated_mib);
// The same for a job. Throws Error where the limits leave no room to start a task.
pinfold_memory_limits job_memory_limits(const NodeConfig& config, std::uint64_t allocated_mib);

}  // namespace pinfold
