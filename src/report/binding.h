// A placement in words, for its user.
#pragma once

#include <string>
#include <vector>

#include "place/placement.h"

namespace pinfold {

struct StepName {
  std::uint32_t job_id = 0;
  std::string step_id;          // a number, or batch, and so on
  std::string user;             // for the log alone
  std::vector<unsigned> ranks;  // of this node's tasks
};

// The line of --show-binding, for a task that has been given its real CPUs and memory policy.
std::string binding_line(const FencedStep& step, const Placement& placement, unsigned rank,
                         const TaskPlacement& task, const std::string& memory_policy);

// The name by which a user knows a NIC.
std::string nic_name(const Nic& nic);

}  // namespace pinfold
