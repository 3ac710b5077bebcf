// The last thing that a task passes before the user's program: it tells the user of a refusal, or proves the
// fence. slurmstepd sets it up. The rest of this folder runs in the task's own process, as the user.
#pragma once

#include <string>

#include "plugin/task/approval.h"
#include "system/affinity.h"

namespace pinfold {

class TaskGate {
 public:
  TaskGate(const pinfold_host& host, std::string node_name, unsigned tasks, std::size_t devices)
      : host_(host), node_name_(std::move(node_name)), approval_(tasks, devices) {}

  // In slurmstepd, before the fork. Both must outlive the gate.
  void set_fence(const Node& node, const Fence& fence);
  Approval& approval() { return approval_; }

  // In the task. Throws Error where the fence does not hold.
  bool may_start(unsigned task);

 private:
  const pinfold_host& host_;
  std::string node_name_;
  Approval approval_;
  const Node* node_ = nullptr;
  const Fence* fence_ = nullptr;
  KernelMask step_cpus_{};
};

}  // namespace pinfold
