#include "plugin/stepd/report.h"

#include <unistd.h>

#include "plugin/task/proof.h"

namespace pinfold {

void Report::summary(const Launch& plan, const pinfold_step& step) const {
  const NodeConfig& config = plan.config;
  const auto unless = [](bool enforced) { return enforced ? "" : " (not enforced)"; };
  const std::uint64_t mib =
      config.limits_memory() ? memory_limits(config, step.step_memory_mib).hard >> 20 : step.step_memory_mib;
  log(host_, PINFOLD_INFO,
      message("job {}: cores {}, CPUs {}{}, memory {} MiB{}, devices allowed {}, denied {}{}", step.job_id,
              plan.request.step_cores.list(), plan.cpus.step.list(), unless(config.cgroup.constrain_cores),
              mib, unless(config.limits_memory()), list_devices(plan.devices, plan.step_grants),
              list_devices(plan.devices, plan.step_grants, false),
              unless(config.cgroup.constrain_devices || plan.devices.empty())));
  for (const std::string& text : plan.cpus.warnings) log(host_, PINFOLD_WARNING, text);
  for (const std::string& text : plan.cpus.notes) log(host_, PINFOLD_WARNING, text);
}

void Report::device_rules(pinfold_level level, unsigned task, std::span<const DeviceRule> rules) const {
  if (!logs_devices_) return;
  std::string who = level == PINFOLD_JOB ? "job" : "step";
  if (level == PINFOLD_TASK) who = formatted("task {}", host_.rank(task));
  for (const DeviceRule& rule : rules) {
    log(host_, PINFOLD_INFO,
        message("{} is {} device {} ({})", who, rule.allowed ? "allowed" : "denied", rule.path,
                rule.id.text()));
  }
}

void Report::placement(const Launch& plan, unsigned task, const Grants& grants) {
  const std::vector<CpuSet>& masks = plan.cpus.masks;
  const CpuSet& cpus = masks.empty() ? plan.cpus.step : masks[task % masks.size()];
  if (!plan.locality.all_near(grants, cpus) && !plan.locality.reach(grants).local(cpus)) {
    remote_ranks_.push_back(host_.rank(task));
  }
  if (task + 1 == plan.request.tasks && !remote_ranks_.empty()) {
    log(host_, PINFOLD_INFO,
        message("tasks {} have CPUs on another socket than their devices", join(remote_ranks_, ",")));
  }
}

// One write, so that the lines of several tasks do not mix.
void Report::tell(std::string_view text) const {
  const std::string line = printable(formatted("pinfold: {}: {}", node_name_, text)) + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

void Report::own_binding(const Launch& plan, unsigned task, std::span<const bool> granted) const {
  const Grants grants(granted.begin(), granted.end());
  const CpuSet cpus = own_affinity();
  const Reach reach = plan.locality.reach(grants);
  const std::string devices = list_devices(plan.devices, grants);
  const char* verdict = reach.local(cpus) ? ", local" : ", remote";
  if (!reach.known()) verdict = devices == "none" ? "" : ", place unknown";
  tell(message("task {}: CPUs {}, devices {}{}", host_.rank(task), cpus.list(), devices, verdict));
}

}  // namespace pinfold
