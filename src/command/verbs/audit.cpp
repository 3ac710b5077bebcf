// pinfold audit
#include <algorithm>

#include "command/audit/audit.h"
#include "command/verbs/verbs.h"

namespace pinfold {
namespace {

Json devices_json(const Audit& audit, const std::optional<Grants>& grants) {
  if (!grants) return nullptr;
  Json paths = Json::array();
  for (std::size_t at = 0; at < grants->size(); ++at) {
    if ((*grants)[at]) paths.push_back(audit.devices[at].path);
  }
  return paths;
}

// Null stands for unknown.
Json fence_json(const Audit& audit, const Enforced& fence) {
  Json memory = nullptr;
  if (fence.memory) memory = *fence.memory == kNoLimit ? Json("unlimited") : Json(*fence.memory >> 20U);
  return {{"cpus", fence.cpus ? Json(fence.cpus->list()) : Json(nullptr)},
          {"memory_mib", memory},
          {"devices", devices_json(audit, fence.devices)}};
}

Json job_json(const Audit& audit, const AuditedJob& job) {
  Json json{{"job", job.running.id ? Json(*job.running.id) : Json(nullptr)},
            {"cgroup", job.running.cgroup},
            {"allocated", nullptr},
            {"steps", Json::array()}};
  if (job.allocation) {
    json["allocated"] = {{"cores", job.allocation->cores.list()},
                         {"cpus", audit.machine.cpus_of(job.allocation->cores).list()},
                         {"memory_mib", job.allocation->memory_mib},
                         {"devices", devices_json(audit, job.granted)}};
  }
  for (const RunningStep& step : job.running.steps) {
    Json tasks = Json::array();
    for (const RunningProcess& process : step.processes) {
      if (!process.rank) continue;
      tasks.push_back({{"rank", *process.rank},
                       {"pid", process.pid},
                       {"cpus", process.affinity.list()},
                       {"devices", devices_json(audit, process.fence.devices)},
                       {"place", nearness(audit, process)}});
    }
    const bool has_tres = job.allocation && job.allocation->steps.contains(step.name);
    json["steps"].push_back({{"step", step.name},
                             {"tres", has_tres ? Json(job.allocation->steps.at(step.name)) : Json(nullptr)},
                             {"enforced", fence_json(audit, widest_fence(step.processes))},
                             {"tasks", tasks}});
  }
  return json;
}

std::string cell(const Json& value) {
  if (value.is_null()) return "unknown";
  if (value.is_array()) {
    return value.empty() ? "none" : join(value.get<std::vector<std::string>>(), ",");
  }
  return value.is_string() ? value.get<std::string>() : value.dump();
}

void print_row(const std::string& label, const Json& values, const std::string& note,
               Tint tint = Tint::none) {
  const auto column = [&](const char* key) {
    return values.is_null() ? "unknown" : values.contains(key) ? cell(values[key]) : "";
  };
  const std::string row = formatted("{:<24} {:<14} {:>10}  {}  {}", label, column("cpus"),
                                    column("memory_mib"), column("devices"), note);
  print_line(row.substr(0, row.find_last_not_of(' ') + 1), tint);
}

void print_job(const Json& job) {
  const Json& allocated = job["allocated"];
  print_row(formatted("job {} allocated", cell(job["job"])), allocated,
            allocated.is_null() ? "" : "(cores " + cell(allocated["cores"]) + ")", Tint::bold);
  for (const Json& step : job["steps"]) {
    const std::string tres = step["tres"].is_null() ? "" : cell(step["tres"]);
    print_row(formatted("  step {} enforced", cell(step["step"])), step["enforced"],
              tres.empty() ? "" : "(allocated " + tres + ")");
    for (const Json& task : step["tasks"]) {
      print_row(formatted("    task {}, pid {}", cell(task["rank"]), cell(task["pid"])), task,
                cell(task["place"]));
    }
  }
}

// Returns how many findings there are. With a job, only what concerns it.
std::size_t print_audit(const Audit& audit, std::optional<std::uint32_t> only_job, bool as_json) {
  Json json{{"jobs", Json::array()}, {"findings", Json::array()}};
  for (const AuditedJob& job : audit.jobs) {
    if (!only_job || job.running.id == only_job) json["jobs"].push_back(job_json(audit, job));
  }
  if (only_job && json["jobs"].empty()) throw Error("job {} has nothing running on this node", *only_job);
  for (const Finding& finding : judge(audit)) {
    if (only_job && finding.job != only_job) continue;
    json["findings"].push_back({{"code", finding.code},
                                {"job", finding.job ? Json(*finding.job) : Json(nullptr)},
                                {"text", finding.text}});
  }
  if (as_json) {
    print_to(stdout, "{}", json_text(json));
    return json["findings"].size();
  }
  if (!json["jobs"].empty()) {
    print_row("", {{"cpus", "kernel CPUs"}, {"memory_mib", "MiB"}, {"devices", "devices"}}, "");
  }
  for (const Json& job : json["jobs"]) print_job(job);
  for (const Json& finding : json["findings"]) {
    print_line(formatted("{} [{}]", cell(finding["text"]), cell(finding["code"])), Tint::red);
  }
  print_line(message("{} job(s), {} finding(s)", json["jobs"].size(), json["findings"].size()), Tint::bold);
  return json["findings"].size();
}

}  // namespace

ExitStatus run_audit(const Arguments& arguments) {
  const auto job = to_number<std::uint32_t>(arguments.job);
  if (!job && !arguments.job.empty()) throw Error("job {} has nothing running on this node", arguments.job);
  const Audit audit = audit_this_node(load_subject_with_slurmctld(arguments.sources));
  return print_audit(audit, job, arguments.json) == 0 ? kClean : kFindings;
}

}  // namespace pinfold
