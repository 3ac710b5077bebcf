// pinfold audit
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command/live/allocation.h"
#include "command/live/running.h"
#include "command/subject/subject.h"

namespace pinfold {

struct AuditedJob {
  RunningJob running;
  std::optional<Allocation> allocation;
  std::optional<Grants> granted;  // the allocation's devices
};

struct Audit {
  NodeConfig config;
  Machine machine;
  std::vector<GresDevice> devices;
  std::vector<AuditedJob> jobs;
};

Audit audit_this_node(const Subject& subject);

// The widest that any of the processes has; unknown where that is so for one of them.
Enforced widest_fence(const std::vector<RunningProcess>& processes);

// "local", "remote", "unknown", or "" for a process without devices.
std::string nearness(const Audit& audit, const RunningProcess& process);

// No I/O.
Findings judge(const Audit& audit);

}  // namespace pinfold
