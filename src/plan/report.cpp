#include "plan/report.h"

#include <array>

#include "model/locality.h"
#include "plan/gpu_shares.h"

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

std::string devices_text(const Node& node, const Grants& grants) {
  if (grants.size() != node.devices.size()) return "unknown";
  return list_devices(node.devices, grants);
}

// "0-1 on CPUs 0-3 with /dev/nvidia0; 2 on ...", with neighbours that are alike taken together.
std::string list_tasks(const Node& node, const std::vector<TaskPlan>& tasks) {
  std::vector<std::string> parts;
  for (auto first = tasks.begin(); first != tasks.end();) {
    IdSet<unsigned> ranks;
    auto next = first;
    for (; next != tasks.end() && next->cpus == first->cpus && next->meant_devices == first->meant_devices;
         ++next) {
      ranks.add(next->rank);
    }
    parts.push_back(formatted("{} on CPUs {} with {}", ranks.list(), first->cpus.list(),
                              devices_text(node, first->meant_devices)));
    first = next;
  }
  return join(parts, "; ");
}

Nearness nearness_of(const Locality& locality, const TaskPlan& task) {
  if (task.meant_devices.empty()) return Nearness::unknown;
  return locality.reach(task.meant_devices).nearness(task.cpus);
}

void add_remote_tasks(const Locality& locality, const StepPlan& plan, std::vector<LogLine>& lines) {
  IdSet<unsigned> ranks;
  const TaskPlan* example = nullptr;
  for (const TaskPlan& task : plan.tasks) {
    const bool plainly_near = task.meant_devices.empty() || locality.all_near(task.meant_devices, task.cpus);
    if (plainly_near || nearness_of(locality, task) != Nearness::remote) continue;
    ranks.add(task.rank);
    example = &task;
  }
  if (example == nullptr) return;
  lines.push_back({PINFOLD_INFO, message("tasks {} have CPUs on another socket than their devices: {}",
                                         ranks.list(), explain_distance(plan, *example))});
}

std::string nearness_text(const Node& node, const TaskPlan& task, Nearness nearness) {
  constexpr std::array kRelations{"same cache as", "same NUMA node as", "same socket as",
                                  "not on the socket of", "no known location for"};
  const char* whose = task.meant_devices == task.own_devices ? "" : " (its share by rank)";
  return formatted("{} {}{}", kRelations.at(static_cast<std::size_t>(nearness)),
                   devices_text(node, task.meant_devices), whose);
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
    add_remote_tasks(locality, plan, lines);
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

std::string explain_distance(const StepPlan& plan, const TaskPlan& task) {
  switch (plan.placement) {
    case Placement::chosen_by_user:
      return message("--cpu-bind, --mem-bind or --distribution chose the CPUs; leave that option out");
    case Placement::disabled_by_job:
      return message("the job has --gres-flags=disable-binding; submit it without");
    case Placement::no_answer:
      return message("slurmctld did not answer in time; add --pinfold=cpu");
    case Placement::disabled_by_site:
    case Placement::devices_follow_cpus:
    case Placement::immovable:
      return message("pinfold does not move the tasks of this step unasked; add --pinfold=cpu");
    case Placement::paired:
    case Placement::no_better:
      if (task.meant_devices != task.own_devices) {
        return message("the tasks share their GPUs, so none is moved unasked; add --pinfold=cpu");
      }
      break;
    case Placement::laid_out:
    case Placement::not_srun:
      break;
  }
  return message(
      "too few of the step's cores are beside the devices; ask for fewer CPUs a task, for "
      "--gres-flags=enforce-binding or for the whole node");
}

std::string nic_name(const Nic& nic) {
  if (!nic.fabric_device.empty() && nic.fabric != Fabric::slingshot) return nic.fabric_device;
  return nic.interface.empty() ? nic.pci.address : nic.interface;
}

std::vector<std::string> report_binding(const Node& node, const StepPlan& plan, const TaskPlan& task,
                                        const std::string& memory_policy) {
  const std::string devices = devices_text(node, task.own_devices);
  const Nearness nearness = nearness_of(Locality(node.machine, node.devices), task);
  std::string word = ", local";
  if (nearness == Nearness::remote) word = ", remote";
  if (nearness == Nearness::unknown) word = devices == "none" ? "" : ", place unknown";

  std::vector<std::string> details;
  if (devices != "none" && !task.own_devices.empty()) details.push_back(nearness_text(node, task, nearness));
  const std::size_t remote = count_remote_gpus(node.machine, node.devices, task.own_devices, task.cpus);
  if (remote > 0) {
    details.push_back(
        formatted("{} of {} GPUs remote", remote, granted_gpus(node.devices, task.own_devices).size()));
  }
  for (const std::size_t nic : task.nics)
    details.push_back("NIC " + nic_name(node.machine.topology().nics[nic]));
  details.push_back("memory " + memory_policy);
  if (nearness == Nearness::remote) details.push_back(explain_distance(plan, task));

  return {message("task {}: CPUs {}, devices {}{}", task.rank, task.cpus.list(), devices, word),
          message("task {} of step {}.{}: {}", task.rank, plan.job_id, plan.step_id, join(details, "; "))};
}

}  // namespace pinfold
