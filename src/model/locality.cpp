#include "model/locality.h"

#include <algorithm>

namespace pinfold {
namespace {

void narrow_if_possible(CpuSet& cpus, const CpuSet& to) {
  if (cpus.meets(to)) cpus &= to;
}

}  // namespace

CpuSet cpus_beside(const Machine& machine, const GresDevice& device) {
  if (!device.location.cpus.empty()) return device.location.cpus;
  if (!device.cores.empty()) return machine.cpus_of(device.cores);
  const std::vector<CpuSet>& packages = machine.topology().packages;
  return packages.size() == 1 ? packages.front() : CpuSet();
}

Locality::Locality(const Machine& machine, std::span<const GresDevice> devices) {
  const Topology& topology = machine.topology();
  unsigned kind = 0;
  for (unsigned at = 0; at < devices.size(); ++at) {
    if (at == 0 || devices[at].name != devices[at - 1].name) ++kind;
    const CpuSet place = cpus_beside(machine, devices[at]);
    Reach reach{topology.packages_of(place), topology.numa_node_of(place)};
    if (reach.known()) entries_.push_back({at, devices[at].name == "gpu" ? 0 : kind, std::move(reach)});
  }
  std::ranges::sort(entries_, {}, &Entry::kind);
}

Reach Locality::reach(const Grants& grants) const {
  std::optional<Reach> all;
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    std::optional<Reach> kind;
    for (const unsigned current = entry->kind; entry != entries_.end() && entry->kind == current; ++entry) {
      if (!grants[entry->device]) continue;
      if (!kind) kind = entry->reach;
      kind->package |= entry->reach.package;
      kind->numa_node |= entry->reach.numa_node;
    }
    if (!all) {
      all = std::move(kind);
    } else if (kind) {
      narrow_if_possible(all->package, kind->package);
      all->numa_node &= all->package;
      narrow_if_possible(all->numa_node, kind->numa_node);
    }
  }
  return all ? std::move(*all) : Reach{};
}

bool Locality::all_near(const Grants& grants, const CpuSet& cpus) const {
  return std::ranges::all_of(entries_, [&](const Entry& entry) {
    return !grants[entry.device] || cpus.within(entry.reach.numa_node);
  });
}

bool cores_are_wrong(const Machine& machine, const GresDevice& device) {
  if (device.cores.empty() || device.location.cpus.empty()) return false;
  const CoreSet local = machine.cores_of(machine.topology().packages_of(device.location.cpus));
  return !local.within(device.cores) && !device.cores.within(local) &&
         device.cores != right_cores(machine, device.location.cpus);
}

CoreSet right_cores(const Machine& machine, const CpuSet& place) {
  return machine.whole_sockets(machine.cores_of(place));
}

}  // namespace pinfold
