#include "plan/report.h"

#include <array>

#include "model/locality.h"
#include "plan/gpu_shares.h"

namespace pinfold {
namespace {

std::string devices_text(const Node& node, const Grants& grants) {
  if (grants.size() != node.devices.size()) return "unknown";
  return list_devices(node.devices, grants);
}

Nearness nearness_of(const Locality& locality, const TaskPlan& task) {
  if (task.meant_devices.empty()) return Nearness::unknown;
  return locality.reach(task.meant_devices).nearness(task.cpus);
}

std::string nearness_text(const Node& node, const TaskPlan& task, Nearness nearness) {
  constexpr std::array kRelations{"same cache as",        "same NUMA node as",    "same socket as",
                                  "not on the socket of", "not on the socket of", "no known location for"};
  const char* whose = task.meant_devices == task.own_devices ? "" : " (its share by rank)";
  return formatted("{} {}{}", kRelations.at(static_cast<std::size_t>(nearness)),
                   devices_text(node, task.meant_devices), whose);
}

}  // namespace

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
