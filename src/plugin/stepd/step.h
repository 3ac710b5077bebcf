// A step's life in slurmstepd, as root: its fence is gathered, planned, enforced and proved. It decides
// nothing itself. Methods throw Error, which the caller turns into a refusal or a line in the log.
#pragma once

#include <optional>

#include "plugin/placing/placed_step.h"
#include "plugin/stepd/limit_writer.h"
#include "plugin/stepd/oom_watch.h"
#include "plugin/task/task_gate.h"

namespace pinfold {

class Step {
 public:
  Step(const pinfold_host& host, const pinfold_node& node, const pinfold_step& step);

  // Before the fork.
  void prepare(const pinfold_node& node, const pinfold_step& step);
  // After the fork, while the tasks wait.
  void admit_task(unsigned task, pid_t pid);
  void fence_tasks();
  // In the task.
  bool may_start(unsigned task);

  // While the step runs, and at its end.
  void adopt(pid_t pid);
  void shrink_memory(std::uint64_t job_mib, std::uint64_t step_mib);
  bool ended_in_oom(unsigned task, bool failed) { return oom_.ended_in_oom(task, failed); }
  bool finish();

  // Keeps every task from starting, logs why, and drains the node for a NodeFault.
  void refuse(const std::exception& cause);
  bool refused() const { return refused_; }

  const pinfold_host& host() const { return host_; }

 private:
  void enforce();
  void require_fence() const;
  void count_refused();
  // For placement and reports, which must not cost the step.
  void or_warn(const auto& work) const;

  const pinfold_host& host_;
  StepCgroups cgroups_;
  LimitWriter limits_;
  OomWatch oom_;
  TaskGate gate_;
  Spool spool_;

  std::optional<Node> node_;
  std::optional<const Fence> fence_;
  std::optional<PlacedStep> placed_;
  JobAndStep<std::uint64_t> memory_mib_{};  // less than the allocation after a resize
  bool prepared_ = false;
  unsigned admitted_ = 0;
  bool refused_ = false;
  bool counted_refused_ = false;
};

}  // namespace pinfold
