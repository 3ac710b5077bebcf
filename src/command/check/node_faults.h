// The health check: a node leaves service only for what has gone wrong on that very node.
#pragma once

#include "command/check/waivers.h"

namespace pinfold {

struct NodeHealth {
  std::optional<std::string> fault;   // the reason for the node to be out of service
  bool is_confirmed = false;          // if not, the fault drains no node, and only keeps one from resuming
  std::set<std::string> not_drained;  // why each other error that could drain does not
  bool drained = false;
  bool resumed = false;
};

// An error drains only if its check passed before under the same config. Otherwise the config may be to
// blame, and would drain every node that shares it. A fault that has drained holds until its check passes.
// This adds leftover processes to the findings, and notes in the spool which checks passed.
NodeHealth judge_health(const TargetNode& target, CheckResult& result, const Waivers& waivers);

// Throws Error where slurmctld does not take the request.
void drain_or_resume(const TargetNode& target, NodeHealth& health, bool may_resume);

}  // namespace pinfold
