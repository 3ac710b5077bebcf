#include "plugin/stepd/step.h"

#include <unistd.h>

#include "fence/masks.h"
#include "fence/memory.h"
#include "plugin/host/host.h"
#include "plugin/host/surveying.h"
#include "plugin/stepd/gather.h"
#include "plugin/stepd/real_cores.h"
#include "spool/step_records.h"

namespace pinfold {

Step::Step(const pinfold_host& host, const pinfold_node& node, const pinfold_step& step)
    : host_(host),
      cgroups_(host, std::string(or_empty(node.cgroup_mount))),
      limits_(host, cgroups_),
      oom_(host, cgroups_, step.tasks),
      gate_(host, node.name, step.tasks, slurm_devices(host, PINFOLD_NODE).size()),
      spool_(spool_of(node)) {}

void Step::or_warn(const auto& work) const {
  guarded(work, [&](const std::exception& error) {
    log(host_, PINFOLD_WARNING, message("the step is fenced, but not placed or reported: {}", error.what()));
  });
}

void Step::prepare(const pinfold_node& node, const pinfold_step& step) {
  Survey survey = load_survey(host_, node);
  const unsigned cores_at_last_launch = survey.slurmctld_cores;
  cgroups_.create(node_config(node), step, std::move(survey.cgroup_roots));
  node_ = gather_node(host_, node, std::move(survey), cgroups_);
  StepAllocation allocation = gather_allocation(host_, *node_, step);
  if (allocation.slurmctld_cores == 0) allocation.slurmctld_cores = cores_at_last_launch;

  const auto gres_flag = [this, job = step.job_id] { return ask_gres_flag(host_, spool_, job); };
  take_real_cores(host_, *node_, spool_, cgroups_, step, allocation);
  gather_task_grants(host_, allocation);
  Fence fence = plan_fence(*node_, std::move(allocation));
  if (fence.misbinding) judge_misbinding(*node_, gres_flag(), fence);
  fence_.emplace(std::move(fence));
  enforce();
  log_each(host_, PINFOLD_WARNING, fence_->warnings);
  log_each(host_, PINFOLD_WARNING, fence_->notes);
  gate_.set_fence(*node_, *fence_);
  memory_mib_ = {step.job_memory_mib, step.step_memory_mib};
  prepared_ = true;
  or_warn([&] { placed_.emplace(host_, *node_, *fence_, spool_, step, gres_flag); });
}

void Step::enforce() {
  const Fence& fence = *fence_;
  if (fence.fences_cpus) limits_.write_cpusets(fence.cpus);
  if (fence.memory) {
    limits_.write_memory(*fence.memory);
    oom_.start();
  }
  limits_.load_filter(PINFOLD_JOB, 0, fence.devices.job.filter);
  limits_.load_filter(PINFOLD_STEP, 0, fence.devices.step.filter);
  // On v1 the tasks get their cgroups from slurmstepd. On v2 it has one of its own.
  if (cgroups_.v1()) cgroups_.admit(getpid());
  const StepAllocation& allocation = fence.allocation;
  if (allocation.masks_are_translated || fence.masks != allocation.masks)
    host_.set_masks(print_masks(fence.masks).c_str());
  if (fence.fences_cpus) host_.set_cpu_frequency(fence.cpus.step.list().c_str());
}

void Step::admit_task(unsigned task, pid_t pid) {
  require_fence();
  if (fence_->cgroup_owners.empty()) {
    cgroups_.admit_task(pid, fence_->allocation.tasks == 1);
  } else {
    cgroups_.admit_to_task_group(fence_->cgroup_owners.at(task), pid);
  }
  ++admitted_;
}

void Step::fence_tasks() {
  require_fence();
  const unsigned tasks = fence_->allocation.tasks;
  if (admitted_ != tasks)
    throw Error("Slurm has shown only {} of the {} tasks to the plugin", admitted_, tasks);
  cgroups_.check_admitted();
  std::optional<TaskFences> late;
  if (fence_->allocation.device_binding == DeviceBinding::follows_cpus) {
    late = plan_task_fences(*node_, *fence_, ask_task_grants(host_, tasks));
  }
  const TaskFences& fences = late ? *late : fence_->tasks;
  for (unsigned task = 0; task < fence_->cgroup_owners.size(); ++task) {
    if (fence_->cgroup_owners[task] == task) limits_.load_filter(PINFOLD_TASK, task, fences[task].filter);
  }
  gate_.approval().approve(fences);
  if (placed_) or_warn([&] { placed_->report(fences); });
}

[[gnu::hot]] bool Step::may_start(unsigned task) {
  if (!gate_.may_start(task)) return false;
  if (placed_ && placed_->has_work_in_tasks()) {
    or_warn([&] { placed_->apply(task, gate_.approval()); });
  }
  return true;
}

void Step::adopt(pid_t pid) {
  require_fence();
  // When an adopted process ends, Slurm offers every orphan in the step, slurmstepd among them.
  if (pid != getpid()) cgroups_.admit(pid);
}

void Step::shrink_memory(std::uint64_t job_mib, std::uint64_t step_mib) {
  require_fence();
  if (!fence_->memory) return;
  if (job_mib > memory_mib_.job || step_mib > memory_mib_.step) {
    throw Error("a running job's memory can only shrink, not go from {} to {} MiB", memory_mib_.job, job_mib);
  }
  limits_.write_memory({job_memory_limits(node_->config, job_mib), memory_limits(node_->config, step_mib)});
  memory_mib_ = {job_mib, step_mib};
  log(host_, PINFOLD_INFO,
      message("memory is now {} MiB for the job and {} MiB for the step", job_mib, step_mib));
}

bool Step::finish() {
  if (gate_.approval().has_failed_proof()) count_refused();
  oom_.stop();
  return cgroups_.destroy();
}

void Step::refuse(const std::exception& cause) {
  refused_ = true;
  gate_.approval().refuse(cause.what());
  log(host_, PINFOLD_ERROR, message("step refused: {}", cause.what()));
  const bool drains_node = dynamic_cast<const NodeFault*>(&cause) != nullptr;
  if (drains_node && !host_.drain(printable(formatted("pinfold: {}", cause.what())).c_str())) {
    log(host_, PINFOLD_ERROR, message("slurmctld did not accept the request to drain the node"));
  }
  count_refused();
}

void Step::require_fence() const {
  if (!prepared_ || refused_) throw Error("the step has no fence");
}

void Step::count_refused() {
  if (!std::exchange(counted_refused_, true)) guarded([&] { add_step_counts(spool_, {.refused = 1}); });
}

}  // namespace pinfold
