#include "plugin/placing/placed_step.h"

#include <utility>

#include "fence/masks.h"
#include "plugin/host/host.h"
#include "plugin/placing/gather_request.h"
#include "spool/step_records.h"
#include "system/affinity.h"
#include "system/memory_policy.h"

namespace pinfold {

PlacedStep::PlacedStep(const pinfold_host& host, const Node& node, const Fence& fence, const Spool& spool,
                       const pinfold_step& step, AskGresFlag gres_flag)
    : host_(host),
      node_(node),
      fence_(fence),
      spool_(spool),
      name_(gather_name(host, step)),
      request_(gather_request(host, node, fence, step)),
      shows_binding_(step.options.show_binding) {
  request_.gres_flag = std::move(gres_flag);
  placement_ = place(fenced());
  log_fence();
  log_lines(placement_.warnings, PINFOLD_WARNING);
  log_lines(placement_.notes, PINFOLD_WARNING);
  if (step.kind == PINFOLD_EXTERN) log_lines(step_lines(fenced(), name_, placement_, {}));  // it has no tasks

  // task/affinity applies the masks where it was going to apply some. Otherwise each task does it.
  if (placement_.moves_tasks() && !fence.masks.empty())
    host.set_masks(print_masks(placement_.masks()).c_str());
  has_work_in_tasks_ = shows_binding_ || placement_.words != 0 || !placement_.warnings.empty() ||
                       (placement_.moves_tasks() && fence.masks.empty());
}

void PlacedStep::log_lines(const std::vector<std::string>& lines, pinfold_severity severity) const {
  for (const std::string& line : lines) log(host_, severity, line);
}

// The job's line is logged once. A requeued job keeps its id, but not its line.
void PlacedStep::log_fence() const {
  const std::string line = job_line(node_, name_, fence_);
  const auto hash = static_cast<std::uint16_t>(std::hash<std::string>()(line) % UINT16_MAX + 1);
  update_job_memo(spool_, name_.job_id, [&](JobMemo& memo) {
    if (std::exchange(memo.line_hash, hash) != hash) log(host_, PINFOLD_INFO, line);
  });
  if (node_.logs_devices && fence_.fences_devices) {
    log_lines(device_lines(node_, "job", fence_.devices.job.grants));
    log_lines(device_lines(node_, "step", fence_.devices.step.grants));
  }
  log_lines(fence_.warnings, PINFOLD_WARNING);
  log_lines(fence_.notes, PINFOLD_WARNING);
}

void PlacedStep::report(const TaskFences& fences) {
  if (devices_come_late()) assign_devices(fenced(), fences, placement_);
  if (node_.logs_devices && fence_.fences_devices) {
    for (std::size_t task = 0; task < fence_.cgroup_owners.size(); ++task) {
      log_lines(device_lines(node_, formatted("task {}", name_.ranks[task]), fences[task].grants));
    }
  }
  const Proximities proximities = judge_tasks(node_, placement_.tasks);
  log_lines(step_lines(fenced(), name_, placement_, proximities));
  count(proximities);
}

void PlacedStep::count(const Proximities& proximities) const try {
  StepCounts counts{.placed = 1};
  for (const std::optional<Proximity>& proximity : proximities) {
    if (fence_.allocation.kind != PINFOLD_TASKS) break;
    ++(proximity ? counts.tasks.at(number(proximity->nearness)) : counts.tasks_without_devices);
  }
  add_step_counts(spool_, counts);
} catch (const Error& error) {
  log(host_, PINFOLD_WARNING, message("this step is missing from the metrics: {}", error.what()));
}

void PlacedStep::apply(unsigned task, std::span<const bool> grants) const {
  const auto warn = [&](std::string_view text) { tell_user(spool_.node, {formatted("warning: {}", text)}); };
  const auto or_warn = [&](const auto& work) {
    guarded(work, [&](const std::exception& error) { warn(error.what()); });
  };
  const TaskPlacement& own = placement_.tasks.at(task);
  if (task == 0) std::ranges::for_each(placement_.warnings, warn);
  if (placement_.moves_tasks() && fence_.masks.empty())
    or_warn([&] { set_own_affinity(to_kernel_mask(own.cpus)); });
  if (placement_.narrows_gpu_variables) host_.keep_gpu_variables();
  for (const Variable& variable : own.variables) {
    if (!host_.set_variable(variable.name.c_str(), variable.value.c_str()))
      warn(slurm_could_not("set " + variable.name).what());
  }
  if (!own.memory_nodes.empty()) or_warn([&] { prefer_memory_nodes(own.memory_nodes); });
  if (shows_binding_) show_binding(task, grants);
}

void PlacedStep::show_binding(unsigned task, std::span<const bool> grants) const {
  TaskPlacement actual = placement_.tasks.at(task);
  actual.cpus = to_cpus(own_affinity());
  // The task has the placement from before the fork.
  if (devices_come_late() && !actual.own_devices.empty()) {
    actual.own_devices.assign(grants.begin(), grants.end());
    actual.target_devices = actual.own_devices;
  }
  // task/affinity may apply --mem-bind after this hook.
  std::string memory_policy = describe_memory_policy();
  if (node_.config.has_affinity_plugin && !request_.asked_mem_bind.empty())
    memory_policy = "by --mem-bind=" + request_.asked_mem_bind;
  tell_user(spool_.node,
            report_binding(node_, name_, name_.ranks[task], placement_.reason, actual, memory_policy));
}

}  // namespace pinfold
