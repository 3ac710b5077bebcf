#include "report/binding.h"

#include "place/gpu_shares.h"
#include "report/advice.h"

namespace pinfold {
namespace {

std::string verdict_text(const Proximity& proximity) {
  if (proximity.local()) return formatted("local ({})", proximity.text());
  return proximity.far() ? proximity.text() : "place unknown";
}

// "GPU 1 is /dev/nvidia3", by the number that the program has for it.
std::string gpus_text(const FencedStep& step, const Placement& placement, const TaskPlacement& task) {
  const std::vector<GresDevice>& devices = step.node.devices;
  const Grants& visible = placement.narrows_gpu_variables ? task.target_devices : task.own_devices;
  const std::vector<Gres> gpus = gpus_in_runtime_order(devices, visible, step.request.gpu_variables);
  std::vector<std::string> names;
  for (std::size_t at = 0; at < gpus.size(); ++at) {
    if (gpus[at].granted(task.target_devices))
      names.push_back(formatted("GPU {} is {}", at, gpus[at].device(devices).path));
  }
  if (names.empty()) return "";
  const bool is_guess = task.target_devices != visible;
  return join(names, ", ") + (is_guess ? ", its share by rank" : "");
}

}  // namespace

std::string nic_name(const Nic& nic) {
  if (!nic.fabric_device.empty() && nic.fabric != Fabric::slingshot) return nic.fabric_device;
  return nic.interface.empty() ? nic.pci.address : nic.interface;
}

std::string binding_line(const FencedStep& step, const Placement& placement, unsigned rank,
                         const TaskPlacement& task, const std::string& memory_policy) {
  const bool knows_devices = task.own_devices.size() == step.node.devices.size();
  std::string line = message("task {}: CPUs {}, devices {}", rank, task.cpus.list(),
                             knows_devices ? list_devices(step.node.devices, task.own_devices) : "unknown");
  const std::optional<Proximity> proximity = judge_tasks(step.node, {&task, 1}).front();
  if (proximity) line += ", " + verdict_text(*proximity);
  if (const std::string gpus = gpus_text(step, placement, task); !gpus.empty()) line += "; " + gpus;
  std::vector<std::string> nics;
  nics.reserve(task.nics.size());
  for (const std::size_t nic : task.nics) nics.push_back(nic_name(step.nics()[nic]));
  if (!nics.empty()) line += "; NIC " + join(nics, ",");
  line += "; memory " + memory_policy;
  if (proximity && proximity->far()) line += "; " + advise_task(step, placement.reason, task);
  return line;
}

}  // namespace pinfold
