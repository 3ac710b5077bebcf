#include "command/monitor/metrics.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "command/check/waivers.h"
#include "command/monitor/exposition.h"
#include "command/slurmconf/release.h"
#include "plan/gpu_shares.h"

namespace pinfold {
namespace {

std::vector<const char*> nearness_labels() {
  std::vector<const char*> labels{kNoDevices};
  for (const Nearness nearness : {Nearness::cache, Nearness::numa_node, Nearness::socket, Nearness::partial,
                                  Nearness::remote, Nearness::unknown}) {
    labels.push_back(nearness_name(nearness));
  }
  return labels;
}

void expose_status(const NodeStatus& status, Exposition& out) {
  out.begin("pinfold_info", "Versions and task plugins. All but the first are those of the running slurmd.");
  out.sample({{"version", PINFOLD_VERSION},
              {"plugin_version", status.plugin_version.value_or("")},
              {"slurm_version", status.slurm_version ? release_text(*status.slurm_version) : ""},
              {"task_plugins", status.task_plugins ? join(*status.task_plugins, ",") : ""}},
             1);
  out.begin("pinfold_slurmd_up", "Whether slurmd runs.");
  out.sample({}, status.slurmd_runs);
  if (!status.slurmd_runs) return;

  out.begin("pinfold_enforced", "Whether the running slurmd enforces this fence.");
  for (const char* fence : kFences) {
    if (status.fences) out.sample({{"fence", fence}}, std::ranges::count(*status.fences, fence));
  }
  out.begin("pinfold_restart_needed", "Whether a change awaits a restart of slurmd.");
  if (status.replaced_programs) out.sample({{"cause", "package"}}, !status.replaced_programs->empty());
  if (!status.config_error.empty()) return;
  out.sample({{"cause", "config"}}, !status.changed_configs.empty());
  out.sample({{"cause", "maybe_config"}}, !status.maybe_changed_configs.empty());
}

void expose_findings(const char* source, const Findings& findings, Exposition& out) {
  std::map<std::pair<std::string, Severity>, std::uint64_t> counts;
  for (const Finding& finding : findings) ++counts[{finding.code, finding.severity}];
  for (const auto& [kind, count] : counts) {
    out.sample({{"source", source}, {"code", kind.first}, {"severity", severity_name(kind.second)}}, count);
  }
}

void expose_counters(const StepCounts& counts, Exposition& out) {
  out.begin("pinfold_steps_total", "Steps that the task plugin has placed or refused.");
  out.sample({{"result", "placed"}}, counts.placed);
  out.sample({{"result", "refused"}}, counts.refused);
  out.begin("pinfold_tasks_total", "Tasks of srun that it has placed, by their nearness to their devices.");
  for (unsigned at = 0; at < kNearnessCount; ++at) {
    out.sample({{"nearness", nearness_name(static_cast<Nearness>(at))}}, counts.tasks.at(at));
  }
  out.sample({{"nearness", kNoDevices}}, counts.tasks_without_devices);
}

void expose_running_tasks(const Audit& audit, Exposition& out) {
  const Locality locality(audit.machine, audit.devices);
  std::map<std::string, std::uint64_t> counts;
  for (const AuditedJob& job : audit.jobs) {
    for (const RunningStep& step : job.running.steps) {
      if (!step.started_by_srun()) continue;
      for (const RunningProcess& process : step.processes) {
        if (!process.is_task) continue;
        const auto nearness = nearness_of_process(audit, locality, job, process);
        ++counts[nearness ? nearness_name(*nearness) : kNoDevices];
      }
    }
  }
  out.begin("pinfold_running_tasks",
            "Tasks of srun that run now, by their nearness to the devices that they can open.");
  for (const char* label : nearness_labels()) out.sample({{"nearness", label}}, counts[label]);
}

void expose_leftovers(const Audit& audit, Exposition& out) {
  std::uint64_t processes = 0;
  std::uint64_t cgroups = 0;
  for (const AuditedJob& job : audit.jobs) {
    if (job.running.steps.empty()) ++cgroups;
    for (const RunningStep& step : job.running.steps) {
      if (step.has_stepd) continue;
      ++cgroups;
      processes += step.processes.size();
    }
  }
  out.begin("pinfold_leftover_processes", "Processes that have outlived the slurmstepd of their step.");
  out.sample({}, processes);
  out.begin("pinfold_leftover_cgroups", "Cgroups of jobs and steps that have outlived their slurmstepd.");
  out.sample({}, cgroups);
}

// Several jobs have one GPU under shard, mps or OverSubscribe.
struct GpuUse {
  std::vector<std::string> jobs;
  std::vector<std::string> users;
  bool is_known = true;
};

GpuUse use_of(const GpuFiles& gpu, const Audit& audit, std::span<const std::optional<Grants>> held) {
  GpuUse use;
  for (std::size_t at = 0; at < audit.jobs.size(); ++at) {
    const AuditedJob& job = audit.jobs[at];
    if (std::ranges::none_of(job.running.steps, &RunningStep::has_stepd)) continue;
    if (!held[at]) {
      use.is_known = false;
    } else if (std::ranges::all_of(gpu, [&](std::size_t file) { return (*held[at])[file]; })) {
      use.jobs.push_back(job.running.label());
      use.users.push_back(job.user);
    }
  }
  return use;
}

void expose_gpus(const Audit& audit, JobLabels job_labels, Exposition& out) {
  std::vector<std::optional<Grants>> held;
  for (const AuditedJob& job : audit.jobs) held.push_back(held_devices(audit, job));
  out.begin("pinfold_gpu_jobs",
            "How many of the running jobs were given this GPU. NaN where that is unknown.");
  for (const GpuFiles& gpu : granted_gpus(audit.devices, Grants(audit.devices.size(), true))) {
    const GresDevice& device = audit.devices[gpu.front()];
    const GpuUse use = use_of(gpu, audit, held);
    Labels labels{
        {"gpu", std::to_string(device.index)}, {"device", device.path}, {"pci", device.location.pci}};
    if (job_labels == JobLabels::included) {
      labels.emplace_back("slurm_job", join(use.jobs, ","));  // "job" is Prometheus's own
      labels.emplace_back("user", join(use.users, ","));
    }
    const bool is_counted = use.is_known || !use.jobs.empty();
    out.sample(labels, is_counted ? std::optional<std::uint64_t>(use.jobs.size()) : std::nullopt);
  }
}

}  // namespace

Readings take_readings(const LiveNode& node) {
  Readings readings{node_status(node)};
  if (!node.target) {
    readings.errors.push_back(node.config_error);
    return readings;
  }
  const TargetNode& target = *node.target;
  const auto attempt = [&](const auto& read) {
    try {
      read();
    } catch (const Error& error) {
      readings.errors.emplace_back(error.what());
    }
  };
  std::set<std::string> waived;
  attempt([&] {
    ConfigFiles files = target.files;
    waived = Waivers({}, files, target.slurm_conf).codes_for(target.configured->node);
    CheckResult result = check(target);
    waive(result, waived);
    std::ranges::move(result.advice, std::back_inserter(result.findings));
    readings.config_findings = std::move(result.findings);
  });
  attempt([&] {
    readings.job_findings = judge(readings.audit.emplace(audit_this_node(target)));
    std::erase_if(readings.job_findings,
                  [&](const Finding& finding) { return waived.contains(finding.code); });
  });
  attempt([&] { readings.counters = read_step_counts(target.configured->spool()); });
  return readings;
}

std::string metrics_text(const Readings& readings, JobLabels job_labels) {
  Exposition out;
  expose_status(readings.status, out);
  out.begin("pinfold_collector_success", "Whether this part could be read. If not, its metrics are absent.");
  out.sample({{"part", "check"}}, readings.config_findings.has_value());
  out.sample({{"part", "audit"}}, readings.audit.has_value());
  out.sample({{"part", "counters"}}, readings.counters.has_value());

  out.begin("pinfold_findings",
            "Findings of pinfold check and pinfold audit. A code without any has no series.");
  if (readings.config_findings) expose_findings("check", *readings.config_findings, out);
  expose_findings("audit", readings.job_findings, out);
  if (readings.counters) expose_counters(*readings.counters, out);
  if (readings.audit) {
    expose_running_tasks(*readings.audit, out);
    expose_leftovers(*readings.audit, out);
    expose_gpus(*readings.audit, job_labels, out);
  }
  return out.text();
}

}  // namespace pinfold
