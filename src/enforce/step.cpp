#include "step.h"

#include <unistd.h>

#include <utility>

namespace pinfold {

Step::Step(const pinfold_host& host, const pinfold_step& step)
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
      fence_(host) {}

[[gnu::hot]] Launch& Step::launch() {
  if (!launch_ || refused_) throw Error("the step has no fence");
  return *launch_;
}

void Step::prepare(const pinfold_node& node, const pinfold_step& step) {
  node_name_ = node.name;
  logs_devices_ = node.logs_devices;
  const pinfold_device* listed = nullptr;
  verdict_.emplace(tasks_, host_.devices(PINFOLD_NODE, 0, &listed));
  Launch& plan = launch_.emplace(host_, node, step);
  const NodeConfig& config = plan.config;

  fence_.create(config, step.v1_cgroup);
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
    fence_.limit_memory(PINFOLD_JOB, plan_memory(config, job_memory_mib_));
    fence_.limit_memory(PINFOLD_STEP, plan_memory(config, step_memory_mib_));
    host_.watch_oom();
    watching_oom_ = true;
  }
  limit_devices(PINFOLD_JOB, 0, plan.job_grants, nullptr);
  limit_devices(PINFOLD_STEP, 0, plan.step_grants, &plan.job_grants);
  fence_.enter();

  if (config.has_affinity_plugin && plan.cpus.masks != plan.request.masks) {
    host_.set_masks(print_masks(plan.cpus.masks).c_str());
  }
  if (config.cgroup.constrain_cores) host_.set_cpu_frequency(plan.cpus.step.list().c_str());
  log_summary(step);
}

void Step::limit_devices(pinfold_level level, unsigned task, const Grants& grants, const Grants* outer) {
  const Launch& plan = launch();
  if (!plan.config.cgroup.constrain_devices) return;
  const auto rules = plan_devices(plan.devices, plan.known_ids, grants);
  fence_.limit_devices(
      level, task, rules,
      outer == nullptr ? std::vector<DeviceRule>{} : plan_devices(plan.devices, plan.known_ids, *outer));
  if (!logs_devices_) return;
  std::string who = level == PINFOLD_JOB ? "job" : "step";
  if (level == PINFOLD_TASK) who = fmt::format("task {}", host_.rank(task));
  for (const DeviceRule& rule : rules) {
    log(host_, PINFOLD_INFO,
        message("{} is {} device {} ({})", who, rule.allowed ? "allowed" : "denied", rule.path,
                rule.id.text()));
  }
}

void Step::log_summary(const pinfold_step& step) {
  const Launch& plan = launch();
  const NodeConfig& config = plan.config;
  const auto unless = [](bool enforced) { return enforced ? "" : " (not enforced)"; };
  const std::uint64_t mib =
      config.limits_memory() ? plan_memory(config, step_memory_mib_).hard >> 20 : step_memory_mib_;
  log(host_, PINFOLD_INFO,
      message("job {}: cores {}, CPUs {}{}, memory {} MiB{}, devices allowed {}, denied {}{}", step.job_id,
              plan.request.step_cores.list(), plan.cpus.step.list(), unless(config.cgroup.constrain_cores),
              mib, unless(config.limits_memory()), list_devices(plan.devices, plan.step_grants),
              list_devices(plan.devices, plan.step_grants, false),
              unless(config.cgroup.constrain_devices || plan.devices.empty())));
  for (const std::string& text : plan.cpus.warnings) log(host_, PINFOLD_WARNING, text);
  for (const std::string& text : plan.cpus.notes) log(host_, PINFOLD_WARNING, text);
}

// Tasks with the same devices share the group and the device program of the first of them.
void Step::place(unsigned task, pid_t pid) {
  if (!groups_per_task_) return fence_.admit_task(pid, task + 1 == tasks_);
  if (task == 0) shares_groups_ = shares_groups_ && fence_.in_common_group(pid);
  if (shares_groups_) {
    last_group_ = &*group_owners_.try_emplace(launch().task_grants(host_, task), task).first;
  }
  fence_.admit_to_task_group(shares_groups_ ? last_group_->second : task, pid);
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
  if (placement_known_) note_if_remote(task, grants);
}

void Step::note_if_remote(unsigned task, const Grants& grants) {
  const Launch& plan = launch();
  const std::vector<CpuSet>& masks = plan.cpus.masks;
  const CpuSet& cpus = masks.empty() ? plan.cpus.step : masks[task % masks.size()];
  if (!plan.locality.all_near(grants, cpus)) {
    if (const Reach reach = plan.locality.reach(grants); !reach.local(cpus)) {
      remote_ranks_.push_back(host_.rank(task));
    }
  }
  if (task + 1 == tasks_ && !remote_ranks_.empty()) {
    log(host_, PINFOLD_INFO,
        message("tasks {} have CPUs on another socket than their devices", fmt::join(remote_ranks_, ",")));
  }
}

void Step::adopt(pid_t pid) {
  launch();
  // When an adopted process ends, Slurm offers every orphan in the step, slurmstepd among them.
  if (pid != getpid()) fence_.admit(pid);
}

void Step::shrink_memory(std::uint64_t job_mib, std::uint64_t step_mib) {
  const NodeConfig& config = launch().config;
  if (!config.limits_memory()) return;
  if (job_mib > job_memory_mib_ || step_mib > step_memory_mib_) {
    throw Error("a running job's memory can only shrink, not go from {} to {} MiB", job_memory_mib_, job_mib);
  }
  fence_.limit_memory(PINFOLD_JOB, plan_memory(config, job_mib));
  fence_.limit_memory(PINFOLD_STEP, plan_memory(config, step_mib));
  job_memory_mib_ = job_mib;
  step_memory_mib_ = step_mib;
  log(host_, PINFOLD_INFO,
      message("memory is now {} MiB for the job and {} MiB for the step", job_mib, step_mib));
}

// A failed task is looked into at once, so that srun names the cause. The last one covers the rest.
bool Step::ended_in_oom(unsigned task, bool failed) {
  if (!watching_oom_) return false;
  std::uint64_t kills = 0;
  if (++ended_ == tasks_) {
    watching_oom_ = false;
    if (!host_.count_oom_kills(&kills)) kills = fence_.oom_kills(task);
  } else if (failed && !oom_reported_) {
    kills = fence_.oom_kills(task);
  }
  if (kills == 0 || std::exchange(oom_reported_, true)) return false;
  log(host_, PINFOLD_ERROR,
      message("{} oom_kill event(s): the kernel killed processes of this step, which ran out of memory",
              kills));
  return true;
}

bool Step::finish() {
  std::uint64_t kills = 0;
  if (std::exchange(watching_oom_, false)) host_.count_oom_kills(&kills);
  return fence_.destroy();
}

void Step::refuse(const std::exception& cause) {
  refused_ = true;
  if (verdict_) verdict_->refuse(cause.what());
  log(host_, PINFOLD_ERROR, message("step refused: {}", cause.what()));
  if (dynamic_cast<const NodeFault*>(&cause) != nullptr &&
      !host_.drain(printable(fmt::format("pinfold: {}", cause.what())).c_str())) {
    log(host_, PINFOLD_ERROR, message("slurmctld did not take the request to drain the node"));
  }
}

// One write, so that the lines of several tasks do not mix.
void Step::tell_user(std::string_view text) const {
  const std::string line = printable(fmt::format("pinfold: {}: {}", node_name_, text)) + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

void Step::report_binding(unsigned task, std::span<const bool> granted) {
  const Grants grants(granted.begin(), granted.end());
  const Launch& plan = launch();
  const CpuSet cpus = own_affinity();
  const Reach reach = plan.locality.reach(grants);
  const std::string devices = list_devices(plan.devices, grants);
  const char* verdict = reach.local(cpus) ? ", local" : ", remote";
  if (!reach.known()) verdict = devices == "none" ? "" : ", place unknown";
  tell_user(message("task {}: CPUs {}, devices {}{}", host_.rank(task), cpus.list(), devices, verdict));
}

void Step::tell_of_refusal() {
  if (verdict_ && !verdict_->first_to_ask()) return;
  tell_user(message("step refused: {}", verdict_ ? verdict_->reason() : "out of memory"));
}

[[gnu::hot]] bool Step::may_start(unsigned task) {
  if (!verdict_ || !verdict_->all_fenced()) {
    tell_of_refusal();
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
    for (const std::string& warning : plan.cpus.warnings) tell_user("warning: " + warning);
  }
  if (shows_binding_) report_binding(task, grants);
  return true;
}

}  // namespace pinfold
