// pinfold audit
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "allocation.h"
#include "running.h"
#include "subject.h"

namespace pinfold {

struct AuditedJob {
  RunningJob running;
  std::optional<Allocation> allocation;
  std::optional<Grants> granted;  // the allocation's devices
};

struct AuditFinding {
  std::string code;
  std::optional<std::uint32_t> job;
  std::string text;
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
std::vector<AuditFinding> judge(const Audit& audit);

// Returns how many findings there are. With a job, only what concerns it.
std::size_t print_audit(const Audit& audit, std::optional<std::uint32_t> only_job, bool as_json);

}  // namespace pinfold
