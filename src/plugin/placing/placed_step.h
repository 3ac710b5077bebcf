// All that happens to a step beyond its fence: its tasks are placed, logged and counted. Nothing here writes
// a cgroup, and the step runs whatever these methods throw.
#pragma once

#include "plugin/task/approval.h"
#include "report/log_lines.h"
#include "spool/spool.h"

namespace pinfold {

class PlacedStep {
 public:
  // In slurmstepd, before the fork. The node, the fence and the spool must outlive it.
  PlacedStep(const pinfold_host& host, const Node& node, const Fence& fence, const Spool& spool,
             const pinfold_step& step, AskGresFlag gres_flag);

  // In slurmstepd, once the tasks are fenced.
  void report(const TaskFences& fences);

  // In the task, as the user, once it has proved its fence.
  bool has_work_in_tasks() const { return has_work_in_tasks_; }
  void apply(unsigned task, Approval& approval) const;

 private:
  FencedStep fenced() const { return {node_, fence_, request_}; }
  bool devices_come_late() const { return fence_.allocation.device_binding == DeviceBinding::follows_cpus; }
  void log_devices(const std::string& who, const DeviceFence& fence) const;
  void update_memo(const pinfold_step& step);
  void count(const Proximities& proximities) const;
  Placement with_late_devices(Approval& approval) const;
  void show_binding(const Placement& placement, unsigned task) const;

  const pinfold_host& host_;
  const Node& node_;
  const Fence& fence_;
  const Spool& spool_;
  const StepName name_;
  PlacementRequest request_;
  Placement placement_;
  const bool shows_binding_;
  bool has_work_in_tasks_ = false;
};

}  // namespace pinfold
