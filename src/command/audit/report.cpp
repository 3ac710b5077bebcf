// Null stands for unknown throughout.
#include "command/audit/report.h"

#include <algorithm>
#include <set>

#include "plan/gpu_shares.h"

namespace pinfold {
namespace {

Json unless_empty(const std::string& text) { return text.empty() ? Json(nullptr) : Json(text); }

Json cpus_json(const std::optional<CpuSet>& cpus) { return cpus ? Json(cpus->list()) : Json(nullptr); }

Json devices_json(const Audit& audit, const std::optional<Grants>& grants) {
  return grants ? Json(paths_of(audit.devices, *grants)) : Json(nullptr);
}

Json fence_json(const Audit& audit, const Enforced& fence) {
  Json memory = nullptr;
  if (fence.memory) memory = *fence.memory >> 20U;
  if (fence.memory == kNoLimit) memory = "unlimited";
  return {{"cpus", cpus_json(fence.cpus)},
          {"memory_mib", memory},
          {"devices", devices_json(audit, fence.devices)}};
}

Json threads_json(std::span<const ThreadGroup> groups) {
  Json json = Json::array();
  for (const ThreadGroup& group : groups) {
    json.push_back({{"cpus", group.cpus.list()}, {"count", group.count}, {"running", group.running}});
  }
  return json;
}

// slurmctld counts only what srun starts. Every other step has all of its job's share of the node.
Json tres_json(const AuditedJob& job, const RunningStep& step) {
  if (const auto tres = job.step_tres.find(step.name); tres != job.step_tres.end()) return tres->second;
  if (step.started_by_srun() || !job.allocation) return nullptr;
  std::string tres = formatted("cpu={}", job.allocation->cpus);
  if (job.allocation->memory_mib > 0) tres += formatted(",mem={}M", job.allocation->memory_mib);
  tres += ",node=1";
  if (job.allocation->gres) {
    for (const auto& [kind, indexes] : *job.allocation->gres)
      tres += formatted(",gres/{}={}", kind, indexes.size());
  }
  return tres;
}

const char* place_word(std::optional<Nearness> nearness) {
  if (!nearness) return "";
  const bool is_local = nearness != Nearness::remote && nearness != Nearness::unknown;
  return is_local ? "local" : nearness_name(*nearness);
}

Json task_json(const Audit& audit, const Locality& locality, const AuditedJob& job,
               const RunningProcess& task) {
  const auto nearness = nearness_of_process(audit, locality, job, task);
  Json json{{"rank", or_null(task.rank)},    {"pid", task.pid},
            {"cpus", task.affinity.list()},  {"devices", devices_json(audit, task.fence.devices)},
            {"place", place_word(nearness)}, {"nearness", nullptr},
            {"remote_gpus", nullptr}};
  if (!nearness || nearness == Nearness::unknown) return json;
  const Grants devices = devices_in_reach(audit, job, task).value();
  json["nearness"] = nearness_name(*nearness);
  json["remote_gpus"] = count_remote_gpus(audit.machine, audit.devices, devices, task.affinity);
  return json;
}

Json step_json(const Audit& audit, const Locality& locality, const AuditedJob& job, const RunningStep& step) {
  Json tasks = Json::array();
  Json processes = Json::array();
  for (const RunningProcess& process : step.processes) {
    processes.push_back(
        {{"pid", process.pid}, {"name", process.name}, {"threads", threads_json(process.threads)}});
    if (!process.is_task) continue;
    tasks.push_back(task_json(audit, locality, job, process));
  }
  Json memory = nullptr;
  for (const auto& [node, bytes] : step.memory) memory[std::to_string(node)] = bytes >> 20U;

  Json json;
  json["step"] = step.name;
  json["tres"] = tres_json(job, step);
  json["enforced"] = fence_json(audit, widest_fence(step.processes));
  json["tasks"] = std::move(tasks);
  json["threads"] = threads_json(threads_by_affinity(step.processes));
  json["processes"] = std::move(processes);
  json["numa_memory_mib"] = std::move(memory);
  return json;
}

Json job_json(const Audit& audit, const Locality& locality, const AuditedJob& job) {
  Json json{{"job", or_null(job.running.id)}, {"alias", unless_empty(job.alias)},
            {"user", unless_empty(job.user)}, {"cgroup", job.running.cgroup},
            {"allocated", nullptr},           {"steps", Json::array()}};
  if (job.allocation) {
    json["allocated"] = {{"cores", job.allocation->cores.list()},
                         {"cpus", cpus_json(allocated_cpus(audit, job))},
                         {"memory_mib", job.allocation->memory_mib},
                         {"devices", devices_json(audit, allocated_devices(audit, job))},
                         {"gpus", or_null(allocated_gpu_count(job))}};
  }
  for (const RunningStep& step : job.running.steps)
    json["steps"].push_back(step_json(audit, locality, job, step));
  return json;
}

// The id of an array also stands for its tasks, where no job here has that id itself.
std::vector<const AuditedJob*> choose_jobs(const Audit& audit, const std::string& wanted) {
  const auto id = to_number<std::uint32_t>(wanted);
  std::vector<const AuditedJob*> exact;
  std::vector<const AuditedJob*> parts;
  for (const AuditedJob& job : audit.jobs) {
    if (wanted.empty() || job.alias == wanted || (id && job.running.id == id)) exact.push_back(&job);
    if (job.alias.starts_with(wanted + "_") || job.alias.starts_with(wanted + "+")) parts.push_back(&job);
  }
  if (wanted.empty() || !exact.empty()) return exact;
  if (parts.empty()) throw Error("job {} has nothing running on this node", wanted);
  return parts;
}

// What keeps "no findings" from meaning that all is well with these jobs.
std::set<std::string> gaps_in(const Audit& audit, std::span<const AuditedJob* const> jobs) {
  std::set<std::string> gaps;
  if (audit.processes_hidden) gaps.insert("other users' processes (hidden by /proc)");
  for (const AuditedJob* job : jobs) {
    if (job->allocation && !audit.core_order_known)
      gaps.insert("which cores (CPUs are offline; only counted)");
    if (job->allocation && !job->allocation->gres) gaps.insert("allocated devices (slurmctld names none)");
    if (allocated_gpu_count(*job) > 0U && !audit.gpu_order_known) {
      gaps.insert("which GPUs (AutoDetect without pinfold's plugin; only counted)");
    }
    for (const RunningStep& step : job->running.steps) {
      if (step.processes.empty()) continue;
      const Enforced fence = widest_fence(step.processes);
      if (!fence.cpus) gaps.insert("CPU fences (no cpuset controller)");
      if (!fence.memory) gaps.insert("memory fences (no memory cgroup)");
      if (!fence.devices) gaps.insert("device fences (needs root)");
    }
  }
  return gaps;
}

}  // namespace

Json audit_report(const Audit& audit, const std::string& wanted) {
  const std::vector<const AuditedJob*> jobs = choose_jobs(audit, wanted);
  Json report{{"jobs", Json::array()},
              {"findings", Json::array()},
              {"notes", Json::array()},
              {"unknown_allocations", Json::array()},
              {"not_checked", gaps_in(audit, jobs)}};
  const Locality locality(audit.machine, audit.devices);
  std::set<std::optional<std::uint32_t>> ids;
  for (const AuditedJob* job : jobs) {
    ids.insert(job->running.id);
    report["jobs"].push_back(job_json(audit, locality, *job));
    if (!job->allocation) report["unknown_allocations"].push_back(or_null(job->running.id));
  }
  for (const Finding& finding : judge(audit)) {
    if (!ids.contains(finding.job)) continue;
    report["findings"].push_back({{"code", finding.code},
                                  {"severity", severity_name(finding.severity)},
                                  {"job", or_null(finding.job)},
                                  {"text", finding.text}});
  }
  for (const Note& note : take_notes(audit)) {
    if (!ids.contains(note.job)) continue;
    report["notes"].push_back({{"code", note.code}, {"job", or_null(note.job)}, {"text", note.text}});
  }
  return report;
}

}  // namespace pinfold
