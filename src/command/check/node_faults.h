// The health check. It drains a node for a fault of its own, and never for a fault of the shared config.
#pragma once

#include "command/check/waivers.h"

namespace pinfold {

struct NodeHealth {
  std::optional<std::string> fault;   // the reason for the node to be out of service
  bool is_confirmed = false;          // if false, the fault only keeps a drained node from resuming
  std::set<std::string> not_drained;  // for each error that did not drain the node, why not
  bool drained = false;
  bool resumed = false;
};

// An error drains the node only if its check passed earlier under the same config. Otherwise the config may
// be at fault, and every node that shares it would drain. A fault that has drained the node stays until its
// check passes. This also adds leftover processes to the findings, and notes the passed checks in the spool.
NodeHealth judge_health(const TargetNode& target, CheckResult& result, const Waivers& waivers);

// Throws Error where slurmctld does not take the request.
void drain_or_resume(const TargetNode& target, NodeHealth& health, bool may_resume);

}  // namespace pinfold
