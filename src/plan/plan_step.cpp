#include "plan/plan_step.h"

#include <algorithm>

#include "pinfold/words.h"
#include "plan/cpusets.h"
#include "plan/device_filter.h"
#include "plan/memory.h"
#include "plan/misbinding.h"
#include "plan/placement.h"
#include "plan/task_settings.h"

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
  const TaskDevices unbound{.open = step_grants, .named = step_grants};
  // Slurm then picks the devices for the variables in the task, after pinfold's last hook.
  const bool named_later = request.shares_devices && request.device_binding == DeviceBinding::follows_cpus;
  plan.tasks.reserve(request.tasks());
  for (unsigned at = 0; at < request.tasks(); ++at) {
    TaskPlan& task = plan.tasks.emplace_back();
    task.rank = request.ranks[at];
    const TaskDevices& answer = request.task_devices.empty() ? unbound : request.task_devices.at(at);
    const Grants open_grants = limited_to(step_grants, answer.open);
    if (!answer.named.empty() && !named_later) task.own_devices = limited_to(open_grants, answer.named);
    const auto same = std::ranges::find(plan.task_fences, open_grants, &DeviceFence::grants);
    task.fence = static_cast<std::size_t>(same - plan.task_fences.begin());
    if (same == plan.task_fences.end())
      plan.task_fences.push_back(inner_fence(node, open_grants, step_grants));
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
  const auto misbinding =
      find_misbinding(node.machine, node.devices, plan.devices.step.grants, plan.cores.step);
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

// A batch script or a shell only passes the words on to the steps that it starts.
unsigned words_in_effect(const StepRequest& request) {
  if (request.kind != PINFOLD_TASKS) return 0;
  if (!request.asked_words) return request.site_words;
  const pinfold_words words = pinfold_read_words(request.asked_words->c_str());
  if (words.bad_size == 0) return words.set;
  const std::string_view bad = std::string_view(words.bad, words.bad_size).substr(0, 40);
  throw Error("'{}' in {} is not one of the words {}", bad, "--pinfold or " PINFOLD_WORDS_VARIABLE,
              PINFOLD_GOOD_WORDS);
}

StepPlan plan_or_throw(const Node& node, const StepRequest& request) {
  StepPlan plan;
  plan.kind = request.kind;
  plan.job_id = request.job_id;
  plan.step_id = request.step_id;
  plan.user = request.user;
  plan.words = words_in_effect(request);
  if (node.config.has_affinity_plugin) plan.mem_bind = request.asked_mem_bind;
  plan.cores = {request.job_cores, request.step_cores};
  plan.shows_binding = request.shows_binding || request.options.show_binding;

  std::vector<CpuSet> masks = request.masks;
  add_cpusets(node, request, plan, masks);
  plan.allocated_mib = {request.job_memory_mib, request.step_memory_mib};
  if (node.config.limits_memory()) {
    plan.memory = {job_memory_limits(node.config, request.job_memory_mib),
                   memory_limits(node.config, request.step_memory_mib)};
  }
  add_device_fences(node, request, plan);
  add_tasks(node, request, plan);
  add_task_cgroups(node, request, plan);
  if (request.kind != PINFOLD_EXTERN) heed_wrong_cores(node, request, plan);
  add_placement(node, request, std::move(masks), plan);
  add_task_settings(node, request, plan);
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
