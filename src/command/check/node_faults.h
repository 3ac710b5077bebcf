// pinfold check --node-faults: drains a node only for what has gone wrong on that very node.
#pragma once

#include "command/check/checker.h"

namespace pinfold {

struct StateChange {
  bool drained = false;
  bool resumed = false;
};

// Processes that have outlived their step, which no check of the config finds.
Findings check_leftovers(const ConfiguredNode& configured);

// A fault counts only if the node was once without it under the same config. Otherwise the config may be to
// blame, and would drain every node that shares it. Throws Error where slurmctld does not take the request.
StateChange act_on_node_faults(const TargetNode& target, const CheckResult& result, bool may_resume);

// For a health checker that drains the node itself: the reason for such a fault, if there is one.
std::optional<std::string> report_node_fault(const ConfiguredNode& configured, const CheckResult& result);

}  // namespace pinfold
