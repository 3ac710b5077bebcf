#include "plugin/task/task_gate.h"

#include <unistd.h>

#include "plan/report.h"
#include "plugin/host/host.h"
#include "plugin/task/proof.h"

namespace pinfold {

void TaskGate::follow(const Node& node, const StepPlan& plan) {
  node_ = &node;
  plan_ = &plan;
  step_cpus_ = to_kernel_mask(plan.cpus.step);
}

[[gnu::hot]] bool TaskGate::may_start(unsigned task) {
  if (plan_ == nullptr || !verdict_.approved()) {
    if (verdict_.first_to_ask()) tell_user(message("step refused: {}", verdict_.reason()));
    return false;
  }
  if (plan_->tasks_bind_themselves) set_own_affinity(plan_->tasks.at(task).cpus);
  if (plan_->fences_cpus) prove_cpus(step_cpus_);
  if (plan_->fences_devices) {
    const auto unproved = prove_devices(node_->devices, verdict_.grants(task));
    if (unproved && task == 0) log(host_, PINFOLD_INFO, *unproved);
  }
  if (task == 0) {
    for (const std::string& warning : plan_->warnings) tell_user("warning: " + warning);
  }
  if (plan_->shows_binding) show_binding(task);
  return true;
}

// One write, so that the lines of several tasks do not mix.
void TaskGate::tell_user(std::string_view text) const {
  const std::string line = printable(formatted("pinfold: {}: {}", node_name_, text)) + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

void TaskGate::show_binding(unsigned task) const {
  const TaskPlan& planned = plan_->tasks.at(task);
  Grants own_devices = planned.own_devices;
  // The task has the plan from before the fork, which may lack Slurm's answer.
  if (plan_->wants_task_devices && !own_devices.empty())
    own_devices.assign(verdict_.grants(task).begin(), verdict_.grants(task).end());
  tell_user(report_binding(*node_, planned.rank, to_cpus(own_affinity()), own_devices));
}

}  // namespace pinfold
