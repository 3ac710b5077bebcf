#include "plan/report.h"

#include "model/locality.h"

namespace pinfold {
namespace {

const char* unless_enforced(bool enforced) { return enforced ? "" : " (not enforced)"; }

std::string summary(const Node& node, const StepPlan& plan) {
  const Grants& grants = plan.devices.step.grants;
  const std::uint64_t mib = plan.memory ? plan.memory->step.hard >> 20U : plan.allocated_mib;
  return message("job {}: cores {}, CPUs {}{}, memory {} MiB{}, devices allowed {}, denied {}{}", plan.job_id,
                 plan.cores.list(), plan.cpus.step.list(), unless_enforced(plan.fences_cpus), mib,
                 unless_enforced(plan.memory.has_value()), list_devices(node.devices, grants),
                 list_devices(node.devices, grants, false),
                 unless_enforced(plan.fences_devices || node.devices.empty()));
}

void add_each_device(const Node& node, const std::string& who, const Grants& grants,
                     std::vector<LogLine>& lines) {
  for (const GresDevice& device : node.devices) {
    const char* access = granted_by_any_name(node.devices, grants, device.id) ? "allowed" : "denied";
    lines.push_back(
        {PINFOLD_INFO, message("{} is {} device {} ({})", who, access, device.path, device.id.text())});
  }
}

std::string own_devices_text(const Node& node, const Grants& own_devices) {
  if (own_devices.size() != node.devices.size()) return "unknown";
  return list_devices(node.devices, own_devices);
}

// "0-1 on CPUs 0-3 with /dev/nvidia0; 2 on ...", with neighbours that are alike taken together.
std::string list_tasks(const Node& node, const std::vector<TaskPlan>& tasks) {
  std::vector<std::string> parts;
  for (auto first = tasks.begin(); first != tasks.end();) {
    IdSet<unsigned> ranks;
    auto next = first;
    for (; next != tasks.end() && next->cpus == first->cpus && next->own_devices == first->own_devices;
         ++next) {
      ranks.add(next->rank);
    }
    parts.push_back(formatted("{} on CPUs {} with {}", ranks.list(), first->cpus.list(),
                              own_devices_text(node, first->own_devices)));
    first = next;
  }
  return join(parts, "; ");
}

IdSet<unsigned> remote_ranks(const Locality& locality, const std::vector<TaskPlan>& tasks) {
  IdSet<unsigned> ranks;
  for (const TaskPlan& task : tasks) {
    if (task.cpus.empty() || task.own_devices.empty() || locality.all_near(task.own_devices, task.cpus))
      continue;
    if (!locality.reach(task.own_devices).local(task.cpus)) ranks.add(task.rank);
  }
  return ranks;
}

}  // namespace

std::vector<LogLine> report_step(const Node& node, const StepPlan& plan) {
  std::vector<LogLine> lines;
  if (node.logs_devices && plan.fences_devices) {
    add_each_device(node, "job", plan.devices.job.grants, lines);
    add_each_device(node, "step", plan.devices.step.grants, lines);
  }
  lines.push_back({PINFOLD_INFO, summary(node, plan)});
  for (std::size_t at = 0; at < node.ids_at_start.size(); ++at) {
    const GresDevice& device = node.devices[at];
    if (device.id == node.ids_at_start[at]) continue;
    lines.push_back(
        {PINFOLD_WARNING,
         message(
             "device file {} has new numbers, {} in place of {}, and is fenced under them: restart slurmd",
             device.path, device.id.text(), node.ids_at_start[at].text())});
  }
  for (const std::string& text : plan.warnings) lines.push_back({PINFOLD_WARNING, text});
  for (const std::string& text : plan.notes) lines.push_back({PINFOLD_WARNING, text});
  return lines;
}

std::vector<LogLine> report_tasks(const Node& node, const StepPlan& plan) {
  std::vector<LogLine> lines;
  if (node.logs_devices && plan.fences_devices) {
    for (const TaskPlan& task : plan.tasks) {
      if (task.cgroup_owner)
        add_each_device(node, formatted("task {}", task.rank), plan.task_fences[task.fence].grants, lines);
    }
  }
  // task/affinity has logged its own masks, which are then no longer true.
  if (!plan.new_masks.empty() || plan.tasks_bind_themselves) {
    lines.push_back({PINFOLD_INFO, message("tasks moved: {}", list_tasks(node, plan.tasks))});
  }

  const Locality locality(node.machine, node.devices);
  if (plan.kind == PINFOLD_TASKS) {
    const IdSet<unsigned> remote = remote_ranks(locality, plan.tasks);
    if (!remote.empty()) {
      lines.push_back(
          {PINFOLD_INFO, message("tasks {} have CPUs on another socket than their devices", remote.list())});
    }
    return lines;
  }
  // A script's processes may use any of the job's CPUs, so it is remote only if all of those are.
  const Reach reach = locality.reach(plan.devices.step.grants);
  if (reach.known() && !reach.package.meets(plan.cpus.step)) {
    lines.push_back({PINFOLD_INFO,
                     message("job {} has all of its CPUs on another socket than its devices", plan.job_id)});
  }
  return lines;
}

std::string report_binding(const Node& node, unsigned rank, const CpuSet& cpus, const Grants& own_devices) {
  const std::string devices = own_devices_text(node, own_devices);
  std::string nearness;
  if (devices != "none") nearness = ", place unknown";
  if (!own_devices.empty()) {
    const Reach reach = Locality(node.machine, node.devices).reach(own_devices);
    if (reach.known()) nearness = reach.local(cpus) ? ", local" : ", remote";
  }
  return message("task {}: CPUs {}, devices {}{}", rank, cpus.list(), devices, nearness);
}

}  // namespace pinfold
