#include "report/binding.h"

#include "place/gpu_shares.h"
#include "report/advice.h"

namespace pinfold {
namespace {

std::string verdict_text(const Proximity& proximity) {
  if (proximity.spans_numa_nodes || proximity.leaves_numa_node) return proximity.plain_text();
  if (proximity.local()) return formatted("local ({})", proximity.text());
  return proximity.far() ? proximity.text() : "place unknown";
}

// "GPU 1 is /dev/nvidia3", by the number that the program has for it.
std::string gpus_text(const FencedStep& step, const Placement& placement, const TaskPlacement& task) {
  const std::vector<GresDevice>& devices = step.node.devices;
  const Grants& visible = placement.seen_by(task);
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

std::string worker_line(const Node& node, const std::string& who, const CpuSet& cpus, const Grants& gpus) {
  std::string line = message("{}: CPUs {}", who, cpus.list());
  if (const auto proximity = Locality(node.machine, node.devices).judge(gpus, cpus))
    line += formatted(", devices {} ({})", list_devices(node.devices, gpus), proximity->plain_text());
  return line;
}

std::string binding_line(const FencedStep& step, const Placement& placement, std::size_t at, unsigned rank,
                         const CpuSet& cpus, const std::string& memory_policy) {
  TaskPlacement task = placement.tasks.at(at);
  task.cpus = cpus;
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
  if (!has_gpus_to_itself(step.node, placement, at)) return line;
  if (placement.follows_workers) return line + "; " + message("its workers are placed as they start");
  if (proximity && proximity->spans_numa_nodes && !placement.user_gave(PINFOLD_OPTION_CPU))
    line += "; " + message("add --pinfold=cpu to place its workers");
  return line;
}

}  // namespace pinfold
