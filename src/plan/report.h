// A StepPlan in words, for its user.
#pragma once

#include <string>
#include <vector>

#include "model/node.h"
#include "plan/step_plan.h"

namespace pinfold {

// Why a task is far from its devices, and what its user can change.
std::string explain_distance(const StepPlan& plan, const TaskPlan& task);

// The two lines of --show-binding, for a task that has been given its real CPUs and memory policy.
std::vector<std::string> report_binding(const Node& node, const StepPlan& plan, const TaskPlan& task,
                                        const std::string& memory_policy);

// The name by which a user knows a NIC.
std::string nic_name(const Nic& nic);

}  // namespace pinfold
