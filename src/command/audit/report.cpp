// An audit as JSON. The table is printed from this too. Null always means unknown.
#include <set>

#include "command/audit/audit.h"

namespace pinfold {
namespace {

Json cpus_json(const std::optional<CpuSet>& cpus) { return cpus ? Json(cpus->list()) : Json(nullptr); }

Json devices_json(const Audit& audit, const std::optional<Grants>& grants) {
  return grants ? Json(paths_of(audit, *grants)) : Json(nullptr);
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

// slurmctld records resources only for steps that srun starts. Any other step has all that its job has on the
// node.
Json tres_json(const AuditedJob& job, const RunningStep& step) {
  if (step.started_by_srun()) return or_null(value_after(job.answer, "step_" + step.name + "=", ' '));
  if (!job.allocation) return nullptr;
  std::string tres = formatted("cpu={}", job.allocation->cpus);
  if (job.allocation->memory_mib > 0) tres += formatted(",mem={}M", job.allocation->memory_mib);
  tres += ",node=1";
  for (const auto& [kind, indexes] : job.allocation->gres.value_or(GresIndexes())) {
    tres += formatted(",gres/{}={}", kind, indexes.size());
  }
  return tres;
}

Json task_json(const Audit& audit, const JudgedTask& task) {
  const auto& [process, own_devices, proximity, workers] = task;
  Json json{{"rank", or_null(process->rank)},
            {"pid", process->pid},
            {"cpus", process->affinity.list()},
            {"devices", devices_json(audit, process->fence.devices)},
            {"place", ""},
            {"verdict", ""},
            {"description", ""},
            {"nearness", nullptr},
            {"remote_gpus", nullptr},
            {"workers", Json::array()}};
  for (const JudgedWorker& worker : workers) {
    json["workers"].push_back({{"rank", or_null(worker.rank)},
                               {"pid", worker.pid},
                               {"cpus", worker.cpus.list()},
                               {"devices", paths_of(audit, worker.gpus)},
                               {"description", worker.proximity.plain_text()},
                               {"nearness", nearness_name(worker.proximity.nearness)}});
  }
  if (!proximity) return json;
  json["place"] = proximity->local() ? "local" : nearness_name(proximity->nearness);
  json["verdict"] = proximity->text();
  json["description"] = proximity->plain_text();
  if (proximity->nearness == Nearness::unknown) return json;
  json["nearness"] = nearness_name(proximity->nearness);
  json["remote_gpus"] = proximity->remote_gpus;
  return json;
}

Json step_json(const Audit& audit, const AuditedJob& job, const RunningStep& step) {
  Json json{{"step", step.name},
            {"tres", tres_json(job, step)},
            {"enforced", fence_json(audit, widest_fence(step))},
            {"tasks", Json::array()},
            {"threads", threads_json(threads_by_affinity(step))},
            {"processes", Json::array()},
            {"numa_memory_mib", nullptr}};
  for (const JudgedTask& task : judge_running_tasks(audit, job, step))
    json["tasks"].push_back(task_json(audit, task));
  for (const RunningProcess& process : step.processes) {
    json["processes"].push_back(
        {{"pid", process.pid}, {"name", process.name}, {"threads", threads_json(process.threads)}});
  }
  for (const auto& [node, bytes] : step.memory) json["numa_memory_mib"][std::to_string(node)] = bytes >> 20U;
  return json;
}

Json job_json(const Audit& audit, const AuditedJob& job) {
  Json json{{"job", or_null(job.running.id)},
            {"alias", null_if_empty(job.alias())},
            {"user", null_if_empty(job.user)},
            {"cgroup", job.running.cgroup},
            {"allocated", nullptr},
            {"steps", Json::array()}};
  if (job.allocation) {
    json["allocated"] = {{"cores", job.allocation->cores.list()},
                         {"real_cores", or_null(allocated_real_cores(job), std::mem_fn(&CoreSet::list))},
                         {"cpus", cpus_json(allocated_cpus(audit, job))},
                         {"memory_mib", job.allocation->memory_mib},
                         {"devices", devices_json(audit, allocated_devices(audit, job))},
                         {"gpus", or_null(allocated_gpu_count(job))}};
  }
  for (const RunningStep& step : job.running.steps) json["steps"].push_back(step_json(audit, job, step));
  return json;
}

// The id of an array or of a heterogeneous job selects all of its parts, though it is also the id of one
// part.
std::vector<const AuditedJob*> choose_jobs(const Audit& audit, const std::string& wanted) {
  const auto id = to_number<std::uint32_t>(wanted);
  std::vector<const AuditedJob*> chosen;
  for (const AuditedJob& job : audit.jobs) {
    const std::string alias = job.alias();
    const bool is_part = alias.starts_with(wanted + "_") || alias.starts_with(wanted + "+");
    if (wanted.empty() || alias == wanted || is_part || (id && job.running.id == id)) chosen.push_back(&job);
  }
  if (!wanted.empty() && chosen.empty()) {
    throw Error("job {0} has nothing running on this node. If it has ended, try 'pinfold report --job {0}'",
                wanted);
  }
  return chosen;
}

// What could not be checked for these jobs, so that "no findings" does not promise too much.
std::set<std::string> gaps_in(const Audit& audit, std::span<const AuditedJob* const> jobs) {
  std::set<std::string> gaps;
  if (audit.processes_hidden) gaps.insert("other users' processes (hidden by /proc)");
  for (const AuditedJob* job : jobs) {
    if (job->allocation && !audit.core_order_known)
      gaps.insert("which cores (CPUs are offline; only counted)");
    if (job->allocation && !job->pairs)
      gaps.insert("which cores (not in the map of choose-cores; only counted)");
    if (job->allocation && !job->allocation->gres) gaps.insert("allocated devices (slurmctld names none)");
    if (allocated_gpu_count(*job) > 0U && !audit.gpu_order_known) {
      gaps.insert("which GPUs (AutoDetect without pinfold's plugin; only counted)");
    }
    for (const RunningStep& step : job->running.steps) {
      if (step.processes.empty()) continue;
      const Enforced fence = widest_fence(step);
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
  std::set<std::optional<std::uint32_t>> ids;
  for (const AuditedJob* job : jobs) {
    ids.insert(job->running.id);
    report["jobs"].push_back(job_json(audit, *job));
    if (!job->allocation) report["unknown_allocations"].push_back(or_null(job->running.id));
  }
  const auto [findings, notes] = judge(audit);
  for (const Finding& finding : findings) {
    if (!ids.contains(finding.job)) continue;
    report["findings"].push_back({{"code", code_name(finding.code)},
                                  {"severity", severity_name(finding.severity)},
                                  {"job", or_null(finding.job)},
                                  {"text", finding.text}});
  }
  for (const Note& note : notes) {
    if (!ids.contains(note.job)) continue;
    report["notes"].push_back(
        {{"code", code_name(note.code)}, {"job", or_null(note.job)}, {"text", note.text}});
  }
  return report;
}

}  // namespace pinfold
