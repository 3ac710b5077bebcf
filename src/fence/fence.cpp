#include "fence/fence.h"

#include <algorithm>

#include "fence/memory.h"
#include "fence/parts.h"

namespace pinfold {
namespace {

JobAndStep<DeviceFence> plan_devices(const Node& node, const StepAllocation& allocation) {
  Grants job = allocation.job_grants;
  job.resize(node.devices.size());
  // A batch script or a shell may start any of the job's steps, so it has all of the job's devices.
  Grants step = job;
  if (allocation.kind == PINFOLD_TASKS) step = limited_to(job, allocation.step_grants);
  return {job_fence(node, job), inner_fence(node, step, job)};
}

void note_new_numbers(const Node& node, Fence& fence) {
  for (std::size_t at = 0; at < node.ids_at_start.size(); ++at) {
    const GresDevice& device = node.devices[at];
    if (device.id == node.ids_at_start[at]) continue;
    fence.notes.push_back(
        message("device file {} has new numbers, {} in place of {}, and is fenced under them: restart slurmd",
                device.path, device.id.text(), node.ids_at_start[at].text()));
  }
}

// A cgroup and a device program for each task are most of task/cgroup's cost, so there are as few as can be.
// Either all tasks get such a cgroup or none does: Slurm forgets the tasks' common cgroup once one task
// leaves it.
std::vector<unsigned> plan_task_cgroups(const Node& node, const Fence& fence) {
  const StepAllocation& allocation = fence.allocation;
  const bool decided_late = allocation.device_binding == DeviceBinding::follows_cpus;
  const bool some_filter =
      std::ranges::any_of(fence.tasks.distinct, [](const DeviceFence& each) { return !each.filter.empty(); });
  if (!allocation.needs_task_cgroups && !some_filter && !(decided_late && fence.fences_devices)) return {};

  const bool one_each =
      allocation.needs_task_cgroups || decided_late || node.accounts_by_cgroup || node.cgroup_v1;
  std::vector<std::optional<unsigned>> first_with_fence(fence.tasks.distinct.size());
  std::vector<unsigned> owners;
  for (unsigned task = 0; task < allocation.tasks; ++task) {
    std::optional<unsigned>& first = first_with_fence[fence.tasks.of_task[task]];
    if (!first || one_each) first = task;
    owners.push_back(*first);
  }
  return owners;
}

}  // namespace

TaskFences plan_task_fences(const Node& node, const Fence& fence, std::span<const Grants> task_grants) {
  const Grants& of_step = fence.devices.step.grants;
  if (task_grants.empty()) return {{{of_step, {}}}, std::vector<std::size_t>(fence.allocation.tasks)};
  TaskFences fences;
  for (const Grants& asked : task_grants) {
    const Grants grants = limited_to(of_step, asked);
    const auto same = std::ranges::find(fences.distinct, grants, &DeviceFence::grants);
    fences.of_task.push_back(static_cast<std::size_t>(same - fences.distinct.begin()));
    if (same == fences.distinct.end()) fences.distinct.push_back(inner_fence(node, grants, of_step));
  }
  return fences;
}

Fence plan_fence(const Node& node, StepAllocation allocation) {
  Fence fence{std::move(allocation)};
  fence.warnings = fence.allocation.warnings;
  add_cpusets(node, fence);
  if (node.config.limits_memory()) {
    fence.memory = {job_memory_limits(node.config, fence.allocation.job_memory_mib),
                    memory_limits(node.config, fence.allocation.step_memory_mib)};
  }
  fence.fences_devices = node.config.cgroup.constrain_devices;
  fence.devices = plan_devices(node, fence.allocation);
  note_new_numbers(node, fence);
  fence.tasks = plan_task_fences(node, fence, fence.allocation.task_grants);
  fence.cgroup_owners = plan_task_cgroups(node, fence);
  if (fence.allocation.kind != PINFOLD_EXTERN)
    fence.misbinding = find_misbinding(node, fence.devices.step.grants, fence.allocation.step_cores);
  return fence;
}

}  // namespace pinfold
