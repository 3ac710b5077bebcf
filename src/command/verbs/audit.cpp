// pinfold audit: the report as JSON, or as a table.
#include "command/audit/audit.h"
#include "command/verbs/verbs.h"

namespace pinfold {
namespace {

std::string cell(const Json& value) {
  if (value.is_null()) return "unknown";
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array()) return value.dump();
  std::vector<std::string> items;
  for (const Json& item : value) items.push_back(cell(item));
  return items.empty() ? "none" : join(items, ",");
}

// `values` has some of cpus, memory_mib and devices, or is null where all are unknown.
void print_row(const std::string& label, const Json& values, const std::string& remark,
               Tint tint = Tint::none) {
  const auto column = [&](const char* key) -> std::string {
    if (values.is_null()) return "unknown";
    return values.contains(key) ? cell(values[key]) : "";
  };
  const std::string row = formatted("{:<24} {:<14} {:>10}  {}  {}", label, column("cpus"),
                                    column("memory_mib"), column("devices"), remark);
  print_line(row.substr(0, row.find_last_not_of(' ') + 1), tint);
}

// Only where there are more threads than the tasks' own rows show.
void print_threads(const Json& step) {
  std::size_t threads = 0;
  for (const Json& group : step["threads"]) threads += group["count"].get<std::size_t>();
  if (threads <= step["tasks"].size() || step["step"] == "extern") return;
  for (const Json& group : step["threads"]) {
    print_row(formatted("    {} thread(s)", cell(group["count"])), group,
              formatted("{} running", cell(group["running"])));
  }
}

void print_step(const Json& step) {
  const std::string remark = step["tres"].is_null() ? "" : formatted("(allocated {})", cell(step["tres"]));
  print_row(formatted("  step {} enforced", cell(step["step"])), step["enforced"], remark);
  for (const Json& task : step["tasks"]) {
    print_row(formatted("    task {}, pid {}", cell(task["rank"]), cell(task["pid"])), task,
              cell(task["description"]));
    for (const Json& worker : task["workers"]) {
      const std::string rank = worker["rank"].is_null() ? "" : formatted("worker {}, ", cell(worker["rank"]));
      print_row(formatted("      {}pid {}", rank, cell(worker["pid"])), worker, cell(worker["description"]));
    }
  }
  print_threads(step);
  if (step["numa_memory_mib"].is_null()) return;
  for (const auto& node : step["numa_memory_mib"].items()) {
    if (node.value() == 0) continue;
    print_row(formatted("    on NUMA node {}", node.key()), {{"memory_mib", node.value()}}, "");
  }
}

void print_job(const Json& job) {
  const Json& allocated = job["allocated"];
  std::vector<std::string> remarks;
  if (!allocated.is_null()) {
    remarks.push_back("cores " + cell(allocated["real_cores"]));
    if (allocated["real_cores"] != allocated["cores"])
      remarks.back() += " in place of " + cell(allocated["cores"]);
    const bool only_counted = allocated["devices"].is_null() && !allocated["gpus"].is_null();
    if (only_counted) remarks.push_back(cell(allocated["gpus"]) + " GPU(s)");
  }
  if (!job["alias"].is_null()) remarks.push_back("job " + cell(job["alias"]));
  remarks.push_back("user " + cell(job["user"]));
  print_row(formatted("job {} allocated", cell(job["job"])), allocated,
            formatted("({})", join(remarks, "; ")), Tint::bold);
  for (const Json& step : job["steps"]) print_step(step);
}

void print_summary(const Json& report) {
  std::string summary = message("{} job(s), {} finding(s)", report["jobs"].size(), report["findings"].size());
  if (!report["notes"].empty()) summary += formatted(", {} note(s)", report["notes"].size());
  if (!report["unknown_allocations"].empty()) {
    summary += "; " + message("the allocation of job {} is unknown, so its fences were not judged",
                              cell(report["unknown_allocations"]));
  }
  if (!report["not_checked"].empty()) {
    summary += "; not checked: " + join(report["not_checked"].get<std::vector<std::string>>(), ", ");
  }
  print_line(summary, Tint::bold);
}

void print_table(const Json& report) {
  if (!report["jobs"].empty()) {
    print_row("", {{"cpus", "kernel CPUs"}, {"memory_mib", "MiB"}, {"devices", "devices"}}, "");
  }
  for (const Json& job : report["jobs"]) print_job(job);
  for (const Json& finding : report["findings"]) {
    print_line(formatted("{} [{}]", cell(finding["text"]), cell(finding["code"])), Tint::red);
  }
  for (const Json& note : report["notes"]) {
    print_line(formatted("note: {} [{}]", cell(note["text"]), cell(note["code"])), Tint::yellow);
  }
  print_summary(report);
}

}  // namespace

ExitStatus run_audit(const Arguments& arguments) {
  const Audit audit = audit_this_node(load_target_with_slurmctld(arguments.sources), Depth::full);
  const Json report = audit_report(audit, arguments.job);
  if (arguments.json) {
    print_json(report);
  } else {
    print_table(report);
  }
  return report["findings"].empty() ? kClean : kFindings;
}

}  // namespace pinfold
