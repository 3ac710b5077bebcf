#include "plugin/stepd/step.h"

#include <unistd.h>

namespace pinfold {

Step::Step(const pinfold_host& host, const pinfold_node& node, const pinfold_step& step)
    : host_(host),
      tasks_(step.tasks),
      devices_per_task_(step.kind == PINFOLD_TASKS && (step.device_bind != nullptr || step.binds_closest)),
      // All or none: Slurm forgets the tasks' common group once one task leaves it.
      groups_per_task_(devices_per_task_ || step.needs_task_cgroups),
      shows_binding_(step.shows_binding || step.options.show_binding),
      placement_known_(step.kind == PINFOLD_TASKS && step.cpu_bind_kind != PINFOLD_BIND_OTHER),
      shares_groups_(devices_per_task_ && !step.needs_task_cgroups && !devices_follow_cpus(step)),
      job_memory_mib_(step.job_memory_mib),
      step_memory_mib_(step.step_memory_mib),
      groups_(host),
      fence_(host, groups_),
      oom_(host, groups_, step.tasks),
      report_(host, node) {}

[[gnu::hot]] Launch& Step::launch() {
  if (!launch_ || refused_) throw Error("the step has no fence");
  return *launch_;
}

void Step::prepare(const pinfold_node& node, const pinfold_step& step) {
  verdict_.emplace(tasks_, host_devices(host_, PINFOLD_NODE).size());
  Launch& plan = launch_.emplace(host_, node, step);
  const NodeConfig& config = plan.config;

  groups_.create(config, step.v1_cgroup);
  if (config.cgroup.constrain_cores) {
    const CpuSet actual = fence_.limit_cpus(plan.cpus.job, plan.cpus.step);
    if (actual != plan.cpus.step) {
      plan.cpus.warnings.push_back(
          message("a cgroup above Slurm's withholds allocated CPUs {}, so the step runs without them",
                  (plan.cpus.step - actual).list()));
      plan.cpus.step = actual;
    }
    allowed_cpus_ = kernel_mask(actual);
  }
  if (config.limits_memory()) {
    fence_.limit_memory(PINFOLD_JOB, job_memory_limits(config, job_memory_mib_));
    fence_.limit_memory(PINFOLD_STEP, memory_limits(config, step_memory_mib_));
    oom_.start();
  }
  limit_devices(PINFOLD_JOB, 0, plan.job_grants, nullptr);
  limit_devices(PINFOLD_STEP, 0, plan.step_grants, &plan.job_grants);
  groups_.enter();

  if (config.has_affinity_plugin && plan.cpus.masks != plan.request.masks) {
    host_.set_masks(print_masks(plan.cpus.masks).c_str());
  }
  if (config.cgroup.constrain_cores) host_.set_cpu_frequency(plan.cpus.step.list().c_str());
  report_.summary(plan, step);
}

void Step::limit_devices(pinfold_level level, unsigned task, const Grants& grants, const Grants* outer) {
  const Launch& plan = launch();
  if (!plan.config.cgroup.constrain_devices) return;
  const auto rules = plan_devices(plan.devices, plan.known_ids, grants);
  fence_.limit_devices(
      level, task, rules,
      outer == nullptr ? std::vector<DeviceRule>{} : plan_devices(plan.devices, plan.known_ids, *outer));
  report_.device_rules(level, task, rules);
}

// Tasks with the same devices share the group and the device program of the first of them.
void Step::place(unsigned task, pid_t pid) {
  if (!groups_per_task_) return groups_.admit_task(pid, task + 1 == tasks_);
  if (task == 0) shares_groups_ = shares_groups_ && groups_.in_common_group(pid);
  if (shares_groups_) {
    last_group_ = &*group_owners_.try_emplace(launch().task_grants(host_, task), task).first;
  }
  groups_.admit_to_task_group(shares_groups_ ? last_group_->second : task, pid);
}

void Step::fence_devices(unsigned task) {
  const Launch& plan = launch();
  Grants grants = plan.step_grants;
  if (devices_per_task_) {
    grants = shares_groups_ ? last_group_->first : plan.task_grants(host_, task);
    const bool has_rules = shares_groups_ && last_group_->second != task;
    limit_devices(PINFOLD_TASK, task, grants, has_rules ? &grants : &plan.step_grants);
  }
  verdict_->mark_fenced(task, grants);
  if (placement_known_) report_.placement(plan, task, grants);
}

void Step::adopt(pid_t pid) {
  launch();
  // When an adopted process ends, Slurm offers every orphan in the step, slurmstepd among them.
  if (pid != getpid()) groups_.admit(pid);
}

void Step::shrink_memory(std::uint64_t job_mib, std::uint64_t step_mib) {
  const NodeConfig& config = launch().config;
  if (!config.limits_memory()) return;
  if (job_mib > job_memory_mib_ || step_mib > step_memory_mib_) {
    throw Error("a running job's memory can only shrink, not go from {} to {} MiB", job_memory_mib_, job_mib);
  }
  fence_.limit_memory(PINFOLD_JOB, job_memory_limits(config, job_mib));
  fence_.limit_memory(PINFOLD_STEP, memory_limits(config, step_mib));
  job_memory_mib_ = job_mib;
  step_memory_mib_ = step_mib;
  log(host_, PINFOLD_INFO,
      message("memory is now {} MiB for the job and {} MiB for the step", job_mib, step_mib));
}

bool Step::finish() {
  oom_.stop();
  return groups_.destroy();
}

void Step::refuse(const std::exception& cause) {
  refused_ = true;
  if (verdict_) verdict_->refuse(cause.what());
  log(host_, PINFOLD_ERROR, message("step refused: {}", cause.what()));
  if (dynamic_cast<const NodeFault*>(&cause) != nullptr &&
      !host_.drain(printable(formatted("pinfold: {}", cause.what())).c_str())) {
    log(host_, PINFOLD_ERROR, message("slurmctld did not take the request to drain the node"));
  }
}

[[gnu::hot]] bool Step::may_start(unsigned task) {
  if (!verdict_ || !verdict_->all_fenced()) {
    if (!verdict_ || verdict_->first_to_ask()) {
      report_.tell(message("step refused: {}", verdict_ ? verdict_->reason() : "out of memory"));
    }
    return false;
  }
  const Launch& plan = launch();
  const std::span<const bool> grants = verdict_->grants(task);

  if (!plan.config.has_affinity_plugin && !plan.cpus.masks.empty()) {
    set_own_affinity(plan.cpus.masks.at(task));
  }
  if (plan.config.cgroup.constrain_cores) prove_cpus(allowed_cpus_);
  if (plan.config.cgroup.constrain_devices) {
    const auto unproved = prove_devices(plan.devices, grants);
    if (unproved && task == 0) log(host_, PINFOLD_INFO, *unproved);
  }
  if (task == 0) {
    for (const std::string& warning : plan.cpus.warnings) report_.tell("warning: " + warning);
  }
  if (shows_binding_) report_.own_binding(plan, task, grants);
  return true;
}

}  // namespace pinfold
