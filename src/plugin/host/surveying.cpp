#include "plugin/host/surveying.h"

#include <algorithm>

#include "plugin/host/host.h"
#include "system/device_tree.h"
#include "system/hwloc.h"

namespace pinfold {
namespace {

// hwloc renumbers the cores when CPUs come or go, while slurmd keeps the order in its table. That table is
// right unless the CPU numbers had gaps, and then it names some CPU twice.
Topology in_slurmd_order(Topology topology, const pinfold_node& node) {
  const std::vector<Cpu> table = slurmd_table(node);
  CpuSet in_table;
  for (const Cpu cpu : table) in_table.add(cpu);
  const unsigned threads =
      node.hardware_threads_per_core != 0 ? node.hardware_threads_per_core : node.threads_per_core;
  if (table.empty() || in_table.size() != table.size() || table.size() % threads != 0) {
    throw NodeFault("slurmd numbered {} CPUs at its start and {} are online now: restart slurmd",
                    table.size(), topology.cpus.size());
  }
  topology.cpus = table;
  topology.core_ends.clear();
  for (unsigned end = threads; end <= table.size(); end += threads) topology.core_ends.push_back(end);
  topology.online |= in_table;
  return topology;
}

}  // namespace

std::string survey_key(const pinfold_node& node) {
  const std::string_view table(reinterpret_cast<const char*>(node.cpu_table),
                               node.cpu_table_size * sizeof *node.cpu_table);
  return formatted("{} {}", node.name, table);
}

Topology survey_topology(const pinfold_node& node) {
  const Hwloc hwloc = Hwloc::of_this_machine();
  Numbering numbering = node_config(node).numbering;
  Topology topology = hwloc.topology(numbering);
  if (topology.cpus.size() == node.cpu_table_size) return topology;

  // slurmstepd may not have been told of allow_ecores.
  numbering.drops_efficiency_cores = false;
  Topology with_all_cores = hwloc.topology(numbering);
  if (with_all_cores.cpus.size() == node.cpu_table_size) return with_all_cores;
  return in_slurmd_order(std::move(with_all_cores), node);
}

Survey make_survey(const pinfold_node& node, Topology topology, SlurmGres gres) {
  locate_devices(gres.devices, gres.records, DeviceTree());
  std::erase_if(topology.pci_functions, [&](const PciFunction& function) {
    return std::ranges::none_of(
        gres.devices, [&](const GresDevice& device) { return device.location.pci == function.address; });
  });
  const NodeConfig config = node_config(node);
  return {std::move(topology), std::move(gres.devices), 0, read_mount_roots(or_empty(node.cgroup_mount)),
          config.geometry,     config.numbering};
}

}  // namespace pinfold
