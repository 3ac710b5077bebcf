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
  for (unsigned at = 0; at < devices.size(); ++at) {
    const GresDevice& device = devices[at];
    const CpuSet beside = cpus_beside(machine, device);
    Reach reach{topology.packages_of(beside), topology.numa_node_of(beside)};
    if (!reach.known()) continue;
    auto kind = std::ranges::find(kinds_, device.name, &Kind::name);
    if (kind == kinds_.end()) {
      const auto position = device.name == "gpu" ? kinds_.begin() : kinds_.end();
      kind = kinds_.insert(position, {device.name, {}});
    }
    kind->members.push_back({at, std::move(reach)});
  }
}

Reach Locality::reach(const Grants& grants) const {
  Reach all;
  for (const Kind& kind : kinds_) {
    Reach any_of_kind;
    for (const Member& member : kind.members) {
      if (!grants[member.device]) continue;
      any_of_kind.package |= member.reach.package;
      any_of_kind.numa_node |= member.reach.numa_node;
    }
    if (!all.known()) {
      all = std::move(any_of_kind);
      continue;
    }
    narrow_if_possible(all.package, any_of_kind.package);
    all.numa_node &= all.package;
    narrow_if_possible(all.numa_node, any_of_kind.numa_node);
  }
  return all;
}

bool Locality::all_near(const Grants& grants, const CpuSet& cpus) const {
  for (const Kind& kind : kinds_) {
    for (const Member& member : kind.members) {
      if (grants[member.device] && !cpus.within(member.reach.numa_node)) return false;
    }
  }
  return true;
}

bool cores_are_wrong(const Machine& machine, const GresDevice& device) {
  if (device.cores.empty() || device.location.cpus.empty()) return false;
  const CoreSet local = machine.cores_of(machine.topology().packages_of(device.location.cpus));
  return !local.within(device.cores) && !device.cores.within(local) &&
         device.cores != right_cores(machine, device.location.cpus);
}

CoreSet right_cores(const Machine& machine, const CpuSet& beside) {
  return machine.whole_sockets(machine.cores_of(beside));
}

}  // namespace pinfold
