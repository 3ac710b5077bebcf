#include "plan/plan_step.h"

#include <algorithm>

#include "model/locality.h"
#include "plan/cpusets.h"
#include "plan/device_filter.h"
#include "plan/masks.h"
#include "plan/memory.h"
#include "plan/misbinding.h"
#include "plan/pairing.h"

namespace pinfold {
namespace {

void add_device_fences(const Node& node, const StepRequest& request, StepPlan& plan) {
  Grants job = request.job_grants;
  job.resize(node.devices.size());
  // A batch script or a shell may start any of the job's steps, so it has all of the job's devices.
  Grants step = job;
  if (request.kind == PINFOLD_TASKS) step = limited_to(job, request.step_grants);
  plan.fences_devices = node.config.cgroup.constrain_devices;
  plan.devices = {job_fence(node, job), inner_fence(node, step, job)};
}

// Tasks that may open the same devices have one fence between them.
void add_tasks(const Node& node, const StepRequest& request, StepPlan& plan) {
  const Grants& step_grants = plan.devices.step.grants;
  plan.wants_task_devices = request.device_binding != DeviceBinding::none && request.task_devices.empty();
  plan.tasks.reserve(request.tasks());
  for (unsigned at = 0; at < request.tasks(); ++at) {
    TaskPlan& task = plan.tasks.emplace_back();
    task.rank = request.ranks[at];
    task.own_devices = step_grants;
    Grants open = step_grants;
    if (!request.task_devices.empty()) {
      const TaskDevices& answer = request.task_devices.at(at);
      open = limited_to(step_grants, answer.open);
      task.own_devices = answer.named.empty() ? Grants() : limited_to(open, answer.named);
    }
    // Slurm then picks the devices for the variables in the task, after pinfold's last hook.
    if (request.shares_devices && request.device_binding == DeviceBinding::follows_cpus)
      task.own_devices.clear();
    const auto same = std::ranges::find(plan.task_fences, open, &DeviceFence::grants);
    task.fence = static_cast<std::size_t>(same - plan.task_fences.begin());
    if (same == plan.task_fences.end()) plan.task_fences.push_back(inner_fence(node, open, step_grants));
  }
}

// A cgroup and a device program for each task are most of task/cgroup's cost, so there are as few as can be.
// It is all tasks or none: Slurm forgets the tasks' common cgroup once one task leaves it.
void add_task_cgroups(const Node& node, const StepRequest& request, StepPlan& plan) {
  const bool decided_late = request.device_binding == DeviceBinding::follows_cpus;
  const bool some_filter =
      std::ranges::any_of(plan.task_fences, [](const DeviceFence& fence) { return !fence.filter.empty(); });
  if (!request.needs_task_cgroups && !some_filter && !(decided_late && plan.fences_devices)) return;

  const bool one_each =
      request.needs_task_cgroups || decided_late || node.accounts_by_cgroup || node.cgroup_v1;
  std::vector<std::optional<unsigned>> first_with_fence(plan.task_fences.size());
  for (unsigned at = 0; at < plan.tasks.size(); ++at) {
    std::optional<unsigned>& first = first_with_fence[plan.tasks[at].fence];
    if (!first || one_each) first = at;
    plan.tasks[at].cgroup_owner = first;
  }
}

// slurmctld is asked only where its answer would change something.
void heed_wrong_cores(const Node& node, const StepRequest& request, StepPlan& plan) {
  const auto misbinding = find_misbinding(node.machine, node.devices, plan.devices.step.grants, plan.cores);
  if (!misbinding) return;
  if (!request.gres_flag) {
    plan.wants_gres_flag = true;
    return;
  }
  const CoreSet for_jobs = node.machine.all_cores() - node.config.reservation.cores(node.machine);
  const bool whole_node = for_jobs.within(request.job_cores);
  if (auto warning =
          judge_misbinding(*misbinding, *request.gres_flag, node.config, request.options, whole_node)) {
    plan.warnings.push_back(std::move(*warning));
  } else {
    plan.notes.push_back(*misbinding);
  }
}

// Replaces `masks` where that brings tasks nearer to their devices, and nobody has said otherwise.
Placement pair_if_wanted(const Node& node, const StepRequest& request, StepPlan& plan,
                         std::vector<CpuSet>& masks) {
  if (const auto obstacle = obstacle_to_pairing(node.config, request)) return *obstacle;
  auto paired = pair_tasks(node, request, plan, masks);
  if (!paired) return Placement::no_better;

  plan.wants_gres_flag = !request.gres_flag;
  if (request.gres_flag == PINFOLD_DISABLE_BINDING) return Placement::disabled_by_job;
  if (request.gres_flag == PINFOLD_NO_ANSWER) {
    plan.notes.push_back(
        message("slurmctld did not give the job's --gres-flags in time, so tasks stay where Slurm put them"));
    return Placement::no_answer;
  }
  masks = std::move(*paired);
  return Placement::paired;
}

void add_masks(const Node& node, const StepRequest& request, const std::vector<CpuSet>& masks,
               StepPlan& plan) {
  if (node.config.has_affinity_plugin) {
    if (masks != request.masks) plan.new_masks = print_masks(masks);
  } else {
    plan.tasks_bind_themselves = !masks.empty();
    if (!request.asked_cpu_bind.empty() && request.asked_cpu_bind != "none") {
      plan.warnings.push_back(
          message("--cpu-bind={} has no effect, as TaskPlugin lacks task/affinity", request.asked_cpu_bind));
    }
  }
  if (request.cpu_bind_kind == PINFOLD_BIND_OTHER) return;
  const CpuSet& unbound = plan.fences_cpus ? plan.cpus.step : node.online;
  for (std::size_t at = 0; at < plan.tasks.size(); ++at) {
    plan.tasks[at].cpus = masks.empty() ? unbound : masks[at % masks.size()];
  }
}

StepPlan plan_or_throw(const Node& node, const StepRequest& request) {
  StepPlan plan;
  plan.kind = request.kind;
  plan.job_id = request.job_id;
  plan.cores = request.step_cores;
  plan.shows_binding = request.shows_binding || request.options.show_binding;

  std::vector<CpuSet> masks = request.masks;
  add_cpusets(node, request, plan, masks);
  plan.allocated_mib = request.step_memory_mib;
  if (node.config.limits_memory()) {
    plan.memory = {job_memory_limits(node.config, request.job_memory_mib),
                   memory_limits(node.config, request.step_memory_mib)};
  }
  add_device_fences(node, request, plan);
  add_tasks(node, request, plan);
  add_task_cgroups(node, request, plan);
  if (request.kind != PINFOLD_EXTERN) heed_wrong_cores(node, request, plan);
  plan.placement = pair_if_wanted(node, request, plan, masks);
  add_masks(node, request, masks, plan);
  return plan;
}

}  // namespace

Refusal refusal_for(const std::exception& cause) {
  return {cause.what(), dynamic_cast<const NodeFault*>(&cause) != nullptr};
}

std::variant<StepPlan, Refusal> plan_step(const Node& node, const StepRequest& request) {
  try {
    return plan_or_throw(node, request);
  } catch (const Error& cause) {
    return refusal_for(cause);
  }
}

}  // namespace pinfold
