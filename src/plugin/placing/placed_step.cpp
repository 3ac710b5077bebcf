#include "plugin/placing/placed_step.h"

#include <unistd.h>

#include <utility>

#include "fence/masks.h"
#include "follow/follower.h"
#include "plugin/host/host.h"
#include "plugin/placing/gather_request.h"
#include "report/advice.h"
#include "report/binding.h"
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
      shows_binding_(step.command_line.show_binding) {
  request_.gres_flag = std::move(gres_flag);
  placement_ = place(fenced());
  warn_of_other_sockets(fenced(), name_.job_id, placement_);
  update_memo(step);
  if (node.logs_devices) {
    log_devices("job", fence.devices.job);
    log_devices("step", fence.devices.step);
  }
  log_each(host, PINFOLD_WARNING, placement_.warnings);
  log_each(host, PINFOLD_WARNING, placement_.notes);
  // The extern step has no tasks, so report() is never called for it.
  if (step.kind == PINFOLD_EXTERN) log_each(host, PINFOLD_INFO, step_lines(fenced(), name_, placement_, {}));

  // task/affinity applies the masks where it was going to apply some. Otherwise each task does it.
  const bool replaces_masks = placement_.moves_tasks() && !fence.masks.empty();
  const std::vector<CpuSet> masks = replaces_masks ? placement_.masks() : fence.masks;
  if (replaces_masks) host.set_masks(print_masks(masks).c_str());
  mark_environment(host, step.kind == PINFOLD_TASKS ? masks : std::span<const CpuSet>());
  has_work_in_tasks_ = shows_binding_ || placement_.options != 0 || placement_.follows_workers ||
                       !placement_.warnings.empty() || (placement_.moves_tasks() && fence.masks.empty());
}

// Logs the job's line and warns of remote GPUs, each once for a job. A requeued job keeps its id, so it is
// recognised by a change in its line.
void PlacedStep::update_memo(const pinfold_step& step) {
  const std::string line = job_line(node_, name_, fence_);
  const auto hash = static_cast<std::uint16_t>(std::hash<std::string>()(line) % UINT16_MAX + 1);
  update_job_memo(spool_, name_.job_id, [&](JobMemo& memo) {
    if (std::exchange(memo.line_hash, hash) != hash) {
      log(host_, PINFOLD_INFO, line);
      memo.was_told_of_remote_gpus = 0;
    }
    if (step.kind == PINFOLD_EXTERN) return;  // it has no output
    if (!node_.settings.warns_of_remote_gpus || std::exchange(memo.was_told_of_remote_gpus, 1) != 0) return;
    if (auto warning = remote_gpus_warning(node_, fence_.devices.job.grants, fence_.cpus.job))
      placement_.warnings.push_back(std::move(*warning));
  });
}

// For DebugFlags=Gres.
void PlacedStep::log_devices(const std::string& who, const DeviceFence& fence) const {
  if (fence_.fences_devices) log_each(host_, PINFOLD_INFO, device_lines(node_, who, fence.grants));
}

void PlacedStep::report(const TaskFences& fences) {
  if (devices_come_late()) assign_devices(fenced(), fences, placement_);
  for (std::size_t task = 0; node_.logs_devices && task < fence_.cgroup_owners.size(); ++task)
    log_devices(formatted("task {}", name_.ranks[task]), fences[task]);
  const Proximities proximities = judge_tasks(node_, placement_.tasks);
  log_each(host_, PINFOLD_INFO, step_lines(fenced(), name_, placement_, proximities));
  count(proximities);
}

void PlacedStep::count(const Proximities& proximities) const try {
  StepCounts counts{.placed = 1};
  for (const std::optional<Proximity>& proximity : proximities) {
    ++(proximity ? counts.tasks.at(number(proximity->nearness)) : counts.tasks_without_devices);
  }
  add_step_counts(spool_, counts);
} catch (const Error& error) {
  log(host_, PINFOLD_WARNING, message("this step is missing from the metrics: {}", error.what()));
}

void PlacedStep::apply(unsigned task, Approval& approval) const {
  const auto warn = [&](std::string_view text) { tell_user(spool_.node, {formatted("warning: {}", text)}); };
  const auto or_warn = [&](const auto& work) {
    guarded(work, [&](const std::exception& error) { warn(error.what()); });
  };
  const TaskPlacement& own = placement_.tasks.at(task);
  if (task == 0) std::ranges::for_each(placement_.warnings, warn);
  if (placement_.moves_tasks() && fence_.masks.empty())
    or_warn([&] { set_own_affinity(to_kernel_mask(own.cpus)); });
  if (placement_.narrows_gpu_variables) host_.keep_gpu_variables();
  std::vector<Variable> variables = own.variables;
  if (placement_.options != 0) variables.push_back(record_of(own.variables));
  for (const Variable& variable : variables) {
    if (!host_.set_variable(variable.name.c_str(), variable.value.c_str()))
      warn(slurm_could_not("set " + variable.name).what());
  }
  // Where the cpuset lacks that NUMA node this fails for every task, so only one of them warns.
  const auto warn_once = [&](const std::exception& error) {
    if (placement_.user_gave(PINFOLD_OPTION_MEM) && approval.first_to_speak()) warn(error.what());
  };
  if (own.memory_node) guarded([&] { prefer_memory_node(*own.memory_node); }, warn_once);
  if (!shows_binding_ && !placement_.follows_workers) return;

  const Placement placement = with_late_devices(approval);
  if (shows_binding_) show_binding(placement, task);
  const std::span<const bool> grants = approval.grants(task);
  const Grants open =
      fence_.fences_devices ? Grants(grants.begin(), grants.end()) : Grants(grants.size(), true);
  const auto prefix = shows_binding_ ? std::optional(formatted("pinfold: {}: ", spool_.node)) : std::nullopt;
  const bool is_roots = getuid() == 0;
  if (!is_roots)
    or_warn([&] { follow_if_planned(fenced(), placement, task, open, host_.job_variable, prefix); });
}

// A task's copy of the placement is from before the fork, so it lacks the devices that Slurm chose
// afterwards.
Placement PlacedStep::with_late_devices(Approval& approval) const {
  Placement placement = placement_;
  if (!devices_come_late()) return placement;
  std::vector<Grants> grants;
  for (unsigned task = 0; task < placement.tasks.size(); ++task)
    grants.emplace_back(approval.grants(task).begin(), approval.grants(task).end());
  assign_devices(fenced(), plan_task_fences(node_, fence_, grants), placement);
  return placement;
}

void PlacedStep::show_binding(const Placement& placement, unsigned task) const {
  // task/affinity may apply --mem-bind after this hook.
  std::string memory_policy = describe_memory_policy();
  if (node_.config.has_affinity_plugin && !request_.asked_mem_bind.empty())
    memory_policy = "by --mem-bind=" + request_.asked_mem_bind;
  const CpuSet cpus = to_cpus(own_affinity());
  tell_user(spool_.node, {binding_line(fenced(), placement, task, name_.ranks[task], cpus, memory_policy)});
}

}  // namespace pinfold
