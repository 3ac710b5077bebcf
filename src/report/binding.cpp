#include "report/binding.h"

#include <array>

namespace pinfold {
namespace {

std::string devices_text(const Node& node, const Grants& grants) {
  if (grants.size() != node.devices.size()) return "unknown";
  return list_devices(node.devices, grants);
}

std::string nearness_text(const Node& node, const TaskPlacement& task, Nearness nearness) {
  constexpr std::array kRelations{"same cache as",        "same NUMA node as",    "same socket as",
                                  "not on the socket of", "not on the socket of", "no known location for"};
  const char* whose = task.target_devices == task.own_devices ? "" : " (its share by rank)";
  return formatted("{} {}{}", kRelations.at(static_cast<std::size_t>(nearness)),
                   devices_text(node, task.target_devices), whose);
}

}  // namespace

std::string explain_distance(Reason reason, const TaskPlacement& task) {
  switch (reason) {
    case Reason::chosen_by_user:
      return message("--cpu-bind, --mem-bind or --distribution chose the CPUs; leave that option out");
    case Reason::disabled_by_job:
      return message("the job has --gres-flags=disable-binding; submit it without");
    case Reason::no_answer:
      return message("slurmctld did not answer in time; add --pinfold=cpu");
    case Reason::disabled_by_site:
    case Reason::devices_follow_cpus:
    case Reason::immovable:
      return message("pinfold does not move the tasks of this step unasked; add --pinfold=cpu");
    case Reason::paired:
    case Reason::no_better:
      if (task.target_devices != task.own_devices) {
        return message("the tasks share their GPUs, so none is moved unasked; add --pinfold=cpu");
      }
      break;
    case Reason::laid_out:
    case Reason::not_srun:
    case Reason::failed:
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

std::vector<std::string> report_binding(const Node& node, const StepName& name, unsigned rank, Reason reason,
                                        const TaskPlacement& task, const std::string& memory_policy) {
  const std::string devices = devices_text(node, task.own_devices);
  const Proximity proximity = judge_tasks(node, {&task, 1}).front().value_or(Proximity{});
  const Nearness nearness = proximity.nearness;
  std::string word = ", local";
  if (proximity.far()) word = ", remote";
  if (nearness == Nearness::unknown) word = devices == "none" ? "" : ", place unknown";

  std::vector<std::string> details;
  if (devices != "none" && !task.own_devices.empty()) details.push_back(nearness_text(node, task, nearness));
  if (proximity.remote_gpus > 0)
    details.push_back(formatted("{} of {} GPUs remote", proximity.remote_gpus, proximity.gpus));
  for (const std::size_t nic : task.nics)
    details.push_back("NIC " + nic_name(node.machine.topology().nics[nic]));
  details.push_back("memory " + memory_policy);
  if (proximity.far()) details.push_back(explain_distance(reason, task));

  return {message("task {}: CPUs {}, devices {}{}", rank, task.cpus.list(), devices, word),
          message("task {} of step {}.{}: {}", rank, name.job_id, name.step_id, join(details, "; "))};
}

}  // namespace pinfold
