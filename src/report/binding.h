// A placement as text, for its user.
#pragma once

#include <string>

#include "place/placement.h"

namespace pinfold {

// The line of --show-binding for task `at` of this node, with its real CPUs and memory policy.
std::string binding_line(const FencedStep& step, const Placement& placement, std::size_t at, unsigned rank,
                         const CpuSet& cpus, const std::string& memory_policy);

// The same for a process that a task has started.
std::string worker_line(const Node& node, const std::string& who, const CpuSet& cpus, const Grants& gpus);

// The name by which a user knows a NIC.
std::string nic_name(const Nic& nic);

}  // namespace pinfold
