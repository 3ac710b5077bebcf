// A step's life in slurmstepd, as root: gather, plan, enforce, report. It decides nothing itself.
// Methods throw Error, which the caller turns into a refusal or a line in the log.
#pragma once

#include <optional>

#include "plan/log_lines.h"
#include "plan/plan_step.h"
#include "plugin/stepd/limit_writer.h"
#include "plugin/stepd/oom_watch.h"
#include "plugin/task/task_gate.h"
#include "spool/step_records.h"

namespace pinfold {

class Step {
 public:
  Step(const pinfold_host& host, const pinfold_node& node, const pinfold_step& step);

  // Before the fork.
  void prepare(const pinfold_node& node, const pinfold_step& step);
  // After the fork, while the tasks wait.
  void admit_task(unsigned task, pid_t pid);
  void fence_tasks();
  TaskGate& gate() { return gate_; }

  // While the step runs, and at its end.
  void adopt(pid_t pid);
  void shrink_memory(std::uint64_t job_mib, std::uint64_t step_mib);
  bool ended_in_oom(unsigned task, bool failed) { return oom_.ended_in_oom(task, failed); }
  bool finish();

  // Keeps every task from starting, logs why, and drains the node if the refusal says so.
  void refuse(const Refusal& refusal);
  bool refused() const { return refused_; }

  const pinfold_host& host() const { return host_; }

 private:
  void make_plan();
  void enforce_plan();
  void require_fence() const;
  void write_log(const std::vector<LogLine>& lines) const;
  void count_placed(const TaskNearness& nearness) const;
  void count_refused();
  void count(const StepCounts& more) const;

  const pinfold_host& host_;
  StepCgroups cgroups_;
  LimitWriter limits_;
  OomWatch oom_;
  TaskGate gate_;
  Spool spool_;

  std::optional<Node> node_;
  StepRequest request_;
  StepPlan plan_;
  bool prepared_ = false;
  unsigned admitted_ = 0;
  bool refused_ = false;
  bool counted_refused_ = false;
};

}  // namespace pinfold
