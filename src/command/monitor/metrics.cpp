#include "command/monitor/metrics.h"

#include <algorithm>
#include <utility>

#include "command/check/waivers.h"
#include "command/slurmconf/release.h"

namespace pinfold {
namespace {

using Labels = std::vector<std::pair<const char*, std::string>>;

// Prometheus's text format.
class Exposition {
 public:
  // Begins a metric, to which the next samples belong.
  void begin(std::string name, const char* help) {
    const char* type = name.ends_with("_total") ? "counter" : "gauge";
    heading_ = formatted("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
    name_ = std::move(name);
  }

  // An absent value is NaN.
  void sample(const Labels& labels, std::optional<std::uint64_t> value) {
    std::vector<std::string> pairs;
    for (const auto& [label, text] : labels) pairs.push_back(formatted("{}=\"{}\"", label, escaped(text)));
    text_ += std::exchange(heading_, "") + name_;
    if (!pairs.empty()) text_ += "{" + join(pairs, ",") + "}";
    text_ += formatted(" {}\n", value ? std::to_string(*value) : "NaN");
  }

  const std::string& text() const { return text_; }

 private:
  // printable() leaves one line of valid UTF-8. For anything else node_exporter would drop the whole file.
  static std::string escaped(std::string_view value) {
    std::string text;
    for (const char letter : printable(value)) {
      if (letter == '"' || letter == '\\') text += '\\';
      text += letter;
    }
    return text;
  }

  std::string name_;
  std::string heading_;  // held back until the metric has a sample
  std::string text_;
};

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
  for (const Finding& finding : findings) ++counts[{code_name(finding.code), finding.severity}];
  for (const auto& [kind, count] : counts) {
    out.sample({{"source", source}, {"code", kind.first}, {"severity", severity_name(kind.second)}}, count);
  }
}

void expose_tasks(const StepCounts& counts, Exposition& out) {
  for (unsigned at = 0; at < kNearnessCount; ++at) {
    out.sample({{"nearness", nearness_name(static_cast<Nearness>(at))}}, counts.tasks.at(at));
  }
  out.sample({{"nearness", kNoDevices}}, counts.tasks_without_devices);
}

void expose_counters(const StepCounts& counts, Exposition& out) {
  out.begin("pinfold_steps_total", "Steps that the task plugin has placed or refused.");
  out.sample({{"result", "placed"}}, counts.placed);
  out.sample({{"result", "refused"}}, counts.refused);
  out.begin("pinfold_tasks_total", "Tasks that it has placed, by their nearness to their GPUs.");
  expose_tasks(counts, out);
}

void expose_jobs(const Audit& audit, Exposition& out) {
  StepCounts running;
  std::uint64_t leftover_processes = 0;
  std::uint64_t leftover_cgroups = 0;
  for (const AuditedJob& job : audit.jobs) {
    if (job.running.steps.empty()) ++leftover_cgroups;
    for (const RunningStep& step : job.running.steps) {
      for (const JudgedTask& task : judge_running_tasks(audit, job, step)) {
        ++(task.proximity ? running.tasks.at(number(task.proximity->nearness))
                          : running.tasks_without_devices);
      }
      if (step.has_stepd) continue;
      ++leftover_cgroups;
      leftover_processes += step.processes.size();
    }
  }
  out.begin("pinfold_running_tasks",
            "Tasks and batch scripts that run now, by their nearness to their GPUs.");
  expose_tasks(running, out);
  out.begin("pinfold_leftover_processes", "Processes that have outlived the slurmstepd of their step.");
  out.sample({}, leftover_processes);
  out.begin("pinfold_leftover_cgroups", "Cgroups of jobs and steps that have outlived their slurmstepd.");
  out.sample({}, leftover_cgroups);
}

// Several jobs have one GPU under shard, mps or OverSubscribe.
void expose_gpus(const Audit& audit, JobLabels job_labels, Exposition& out) {
  out.begin("pinfold_gpu_jobs", "How many jobs hold this GPU. NaN where that is unknown.");
  std::vector<std::pair<const AuditedJob*, Grants>> holders;
  unsigned gpus_of_holders = 0;
  bool all_are_known = audit.slurmctld_answered;
  for (const AuditedJob& job : audit.jobs) {
    if (std::ranges::none_of(job.running.steps, &RunningStep::has_stepd)) continue;
    const auto held = held_devices(audit, job);
    if (held) holders.emplace_back(&job, *held);
    if (!held) all_are_known = false;
    gpus_of_holders += allocated_gpu_count(job).value_or(0);
  }
  // A job of `salloc --no-shell` has no process here, so only slurmctld knows of it.
  const GpusInUse& in_use = audit.gpus_in_use;
  const bool are_named = audit.gpu_order_known && in_use.indexes.size() == in_use.count;
  if (!are_named && in_use.count > gpus_of_holders) all_are_known = false;
  for (const Gres& gpu : granted_gres(audit.devices, Grants(audit.devices.size(), true))) {
    const GresDevice& device = audit.devices[gpu.files.front()];
    const unsigned index = gpu.device(audit.devices).index;
    std::vector<std::string> jobs;
    std::vector<std::string> users;
    for (const auto& [job, held] : holders) {
      if (!gpu.granted(held)) continue;
      jobs.push_back(job->running.label());
      users.push_back(job->user);
    }
    Labels labels{{"gpu", std::to_string(index)}, {"device", device.path}, {"pci", device.location.pci}};
    if (job_labels == JobLabels::included) {
      labels.emplace_back("slurm_job", join(jobs, ","));  // "job" is Prometheus's own
      labels.emplace_back("user", join(users, ","));
    }
    std::optional<std::uint64_t> count = jobs.size();
    if (jobs.empty() && !all_are_known) count.reset();
    if (jobs.empty() && are_named && in_use.indexes.has(index)) count = 1;
    out.sample(labels, count);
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
  Codes waived;
  attempt([&] {
    ConfigFiles files = target.files;
    waived = Waivers({}, files, target.slurm_conf).codes_for(target.configured->node);
    CheckResult result = check(target);
    waive(result, waived);
    std::ranges::move(result.advice, std::back_inserter(result.findings));
    readings.config_findings = std::move(result.findings);
  });
  attempt([&] {
    readings.job_findings = judge(readings.audit.emplace(audit_this_node(target, Depth::routine))).findings;
    std::erase_if(readings.job_findings,
                  [&](const Finding& finding) { return waived.contains(finding.code); });
  });
  attempt([&] { readings.counters = read_step_counts(target.configured->spool()); });
  return readings;
}

std::string metrics_text(const Readings& readings, JobLabels job_labels) {
  Exposition out;
  expose_status(readings.status, out);
  out.begin("pinfold_collector_success", "Whether this part could be read in full.");
  const bool slurmctld_answered = readings.audit && readings.audit->slurmctld_answered;
  out.sample({{"part", "check"}}, readings.config_findings.has_value());
  out.sample({{"part", "audit"}}, slurmctld_answered);
  if (readings.audit) out.sample({{"part", "slurmctld"}}, slurmctld_answered);
  out.sample({{"part", "counters"}}, readings.counters.has_value());

  out.begin("pinfold_findings",
            "Findings of pinfold check and pinfold audit. A code without any has no series.");
  if (readings.config_findings) expose_findings("check", *readings.config_findings, out);
  expose_findings("audit", readings.job_findings, out);
  if (readings.counters) expose_counters(*readings.counters, out);
  if (readings.audit) {
    expose_jobs(*readings.audit, out);
    expose_gpus(*readings.audit, job_labels, out);
  }
  return out.text();
}

}  // namespace pinfold
