#include "model/topology.h"

#include <algorithm>
#include <climits>

namespace pinfold {

std::span<const Cpu> Topology::threads_of(unsigned hardware_core) const {
  const unsigned begin = hardware_core == 0 ? 0 : core_ends.at(hardware_core - 1);
  return std::span(cpus).subspan(begin, core_ends.at(hardware_core) - begin);
}

Geometry Topology::detected() const {
  const auto threads = static_cast<unsigned>(cpus.size());
  return {.sockets = sockets,
          .cores_per_socket = core_count() / sockets,
          .threads_per_core = threads / core_count(),
          .cpus = threads};
}

CpuSet Topology::packages_of(const CpuSet& some) const {
  CpuSet touched;
  for (const CpuSet& package : packages) {
    if (package.meets(some)) touched |= package;
  }
  return touched;
}

CpuSet Topology::numa_node_of(const CpuSet& some) const {
  CpuSet smallest = packages_of(some);
  for (const NumaNode& node : numa_nodes) {
    if (some.within(node.cpus) && node.cpus.size() < smallest.size()) smallest = node.cpus;
  }
  return smallest;
}

// hwloc also gives CPUs to a NUMA node that has only memory, such as a GPU's. That node has more of them than
// the CPU's own, or comes after it in the list, so the first of the smallest is the right one.
std::size_t Topology::home_of(Cpu cpu) const {
  std::size_t home = numa_nodes.size();
  for (std::size_t at = 0; at < numa_nodes.size(); ++at) {
    if (!numa_nodes[at].cpus.has(cpu)) continue;
    if (home == numa_nodes.size() || numa_nodes[at].cpus.size() < numa_nodes[home].cpus.size()) home = at;
  }
  return home;
}

CellKey Topology::cell_of(Cpu cpu) const {
  const auto index_in = [cpu](const std::vector<CpuSet>& sets) {
    const auto found = std::ranges::find_if(sets, [cpu](const CpuSet& set) { return set.has(cpu); });
    return static_cast<std::size_t>(found - sets.begin());
  };
  return {index_in(packages), home_of(cpu), index_in(caches)};
}

unsigned Topology::numa_distance(std::size_t from, std::size_t to) const {
  const bool is_known = from < numa_nodes.size() && to < numa_nodes[from].distances.size();
  return is_known ? numa_nodes[from].distances[to] : UINT_MAX;
}

std::vector<unsigned> Topology::cores_by_cpu() const {
  std::vector<unsigned> cores(online.extent());
  for (unsigned core = 0; core < core_count(); ++core) {
    for (const Cpu cpu : threads_of(core)) cores.at(number(cpu)) = core;
  }
  return cores;
}

const PciFunction* Topology::find_pci(std::string_view address) const {
  const auto found = std::ranges::find(pci_functions, address, &PciFunction::address);
  return found == pci_functions.end() ? nullptr : &*found;
}

}  // namespace pinfold
