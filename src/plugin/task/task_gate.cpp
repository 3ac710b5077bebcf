#include "plugin/task/task_gate.h"

#include <unistd.h>

#include "plan/report.h"
#include "plugin/host/host.h"
#include "plugin/task/proof.h"
#include "system/memory_policy.h"

namespace pinfold {

void TaskGate::follow(const Node& node, const StepPlan& plan) {
  node_ = &node;
  plan_ = &plan;
  step_cpus_ = to_kernel_mask(plan.cpus.step);
}

[[gnu::hot]] bool TaskGate::may_start(unsigned task) {
  if (plan_ == nullptr || !verdict_.approved()) {
    if (verdict_.first_to_ask()) tell_user({message("step refused: {}", verdict_.reason())});
    return false;
  }
  if (plan_->tasks_bind_themselves) set_own_affinity(plan_->tasks.at(task).cpus);
  if (plan_->fences_cpus) prove_cpus(step_cpus_);
  if (plan_->fences_devices) {
    const auto unproved = prove_devices(node_->devices, verdict_.grants(task));
    if (unproved && task == 0) log(host_, PINFOLD_INFO, *unproved);
  }
  if (task == 0) {
    for (const std::string& warning : plan_->warnings) tell_user({"warning: " + warning});
  }
  if (plan_->words != 0) apply_settings(plan_->tasks.at(task));
  if (plan_->shows_binding) show_binding(task);
  return true;
}

// None of these is a fence, so the task runs even where one fails.
void TaskGate::apply_settings(const TaskPlan& task) const {
  const auto warn = [&](const std::exception& error) { tell_user({formatted("warning: {}", error.what())}); };
  if (plan_->narrows_gpu_variables) host_.keep_gpu_variables();
  for (const Variable& variable : task.variables) {
    if (!host_.set_variable(variable.name.c_str(), variable.value.c_str()))
      warn(slurm_could_not("set " + variable.name));
  }
  if (!task.memory_nodes.empty()) guarded([&] { prefer_memory_nodes(task.memory_nodes); }, warn);
}

// One write, so that the lines of several tasks do not mix.
void TaskGate::tell_user(const std::vector<std::string>& lines) const {
  std::string text;
  for (const std::string& line : lines)
    text += printable(formatted("pinfold: {}: {}", node_name_, line)) + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

void TaskGate::show_binding(unsigned task) const {
  TaskPlan actual = plan_->tasks.at(task);
  actual.cpus = to_cpus(own_affinity());
  // The task has the plan from before the fork, which may lack Slurm's answer.
  if (plan_->wants_task_devices && !actual.own_devices.empty()) {
    actual.own_devices.assign(verdict_.grants(task).begin(), verdict_.grants(task).end());
    actual.meant_devices = actual.own_devices;
  }
  // task/affinity may apply --mem-bind after this hook.
  const std::string memory_policy =
      plan_->mem_bind.empty() ? describe_memory_policy() : "by --mem-bind=" + plan_->mem_bind;
  tell_user(report_binding(*node_, *plan_, actual, memory_policy));
}

}  // namespace pinfold
