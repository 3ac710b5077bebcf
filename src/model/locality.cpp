#include "model/locality.h"

#include <algorithm>

namespace pinfold {
namespace {

void narrow_if_possible(CpuSet& cpus, const CpuSet& to) {
  if (cpus.meets(to)) cpus &= to;
}

// Makes `reach` the CPUs that are near either of two sets of devices.
void widen(Reach& reach, const Reach& other) {
  if (!reach.known()) {
    reach = other;
    return;
  }
  reach.package |= other.package;
  reach.numa_node |= other.numa_node;
  reach.numa_node_known = reach.numa_node_known && other.numa_node_known;
  if (other.cache.empty()) reach.cache = {};
  if (!reach.cache.empty()) reach.cache |= other.cache;
}

// Makes `reach` the CPUs that are near both. At a level where there are none, it stays as it is.
void narrow(Reach& reach, const Reach& other) {
  if (!reach.known()) {
    reach = other;
    return;
  }
  narrow_if_possible(reach.package, other.package);
  reach.numa_node &= reach.package;
  narrow_if_possible(reach.numa_node, other.numa_node);
  reach.cache &= reach.numa_node;
}

// What may be said of these CPUs, which were found at `level`. A NUMA node is claimed only if it is known.
Nearness verdict_on(const Reach& reach, const CpuSet& cpus, Nearness level) {
  if (!reach.known() || cpus.empty()) return Nearness::unknown;
  return level == Nearness::numa_node && !reach.numa_node_known ? Nearness::socket : level;
}

}  // namespace

const char* nearness_name(Nearness nearness) {
  constexpr std::array kNames{"cache", "numa", "socket", "partial", "remote", "unknown"};
  return kNames.at(static_cast<std::size_t>(nearness));
}

std::string Proximity::text() const {
  if (nearness == Nearness::partial) return formatted("partial: {} of {} CPUs are local", local_cpus, cpus);
  if (remote_gpus > 0 && remote_gpus < gpus) return formatted("remote: {} of {} GPUs", remote_gpus, gpus);
  return nearness_name(nearness);
}

std::string Proximity::plain_text() const {
  if (spans_numa_nodes) return formatted("spread over the NUMA nodes of its {} GPUs", gpus);
  return leaves_numa_node ? "on its GPU's socket, but not within its NUMA node" : text();
}

Nearness Reach::level_with_all(const CpuSet& cpus) const {
  return nearest_level([&](const CpuSet& level) { return cpus.within(level); });
}

Nearness Reach::level_with_any(const CpuSet& cpus) const {
  return nearest_level([&](const CpuSet& level) { return cpus.meets(level); });
}

Reach reach_from(const Topology& topology, const CpuSet& beside) {
  Reach reach{topology.packages_of(beside), topology.numa_node_of(beside)};
  if (!reach.known()) return reach;
  // hwloc gives a NUMA node without CPUs, such as a GPU's memory, those of a whole socket or machine. So only
  // the home of the CPUs counts.
  const std::size_t home = topology.home_of(*beside.begin());
  reach.numa_node_known = home < topology.numa_nodes.size() && beside.within(topology.numa_nodes[home].cpus);
  // With sub-NUMA clustering a cache is larger than a NUMA node.
  for (const CpuSet& cache : topology.caches) {
    if (beside.within(cache)) reach.cache = cache & reach.numa_node;
  }
  return reach;
}

CpuSet cpus_beside(const Machine& machine, const GresDevice& device) {
  if (!device.location.cpus.empty()) {
    // sysfs knows only NUMA nodes. On a few boards hwloc knows which cache a GPU is wired to.
    const PciFunction* function = machine.topology().find_pci(device.location.pci);
    const bool hwloc_knows_more =
        function != nullptr && !function->cpus.empty() && function->cpus.within(device.location.cpus);
    return hwloc_knows_more ? function->cpus : device.location.cpus;
  }
  if (!device.cores.empty()) return machine.cpus_of(device.cores);
  const std::vector<CpuSet>& packages = machine.topology().packages;
  return packages.size() == 1 ? packages.front() : CpuSet();
}

Locality::Locality(const Machine& machine, std::span<const GresDevice> devices) {
  const Topology& topology = machine.topology();
  for (Gres& gres : group_gres(devices)) {
    const GresDevice& device = gres.device(devices);
    Reach reach = reach_from(topology, cpus_beside(machine, device));
    auto kind = std::ranges::find(kinds_, device.name, &Kind::name);
    if (kind == kinds_.end()) {
      const auto position = device.name == "gpu" ? kinds_.begin() : kinds_.end();
      kind = kinds_.insert(position, {device.name, {}});
    }
    kind->members.push_back({std::move(gres), std::move(reach)});
  }
}

std::optional<Proximity> Locality::judge(const Grants& grants, const CpuSet& cpus) const {
  for (const Kind& kind : kinds_) {
    Proximity verdict{.nearness = Nearness::cache, .cpus = cpus.size()};
    Reach any;
    bool has_several_homes = false;
    for (const Member& member : kind.members) {
      if (!member.gres.granted(grants)) continue;
      const Nearness served = verdict_on(member.reach, cpus, member.reach.level_with_any(cpus));
      verdict.nearness = std::max(verdict.nearness, served);
      ++verdict.gpus;
      if (served == Nearness::remote) ++verdict.remote_gpus;
      if (!member.reach.known()) continue;
      has_several_homes = has_several_homes || (any.known() && any.numa_node != member.reach.numa_node);
      widen(any, member.reach);
    }
    if (verdict.gpus == 0) continue;
    const bool all_are_local = any.local(cpus);
    verdict.local_cpus = all_are_local ? verdict.cpus : (cpus & any.package).size();
    const Nearness spread =
        all_are_local ? verdict_on(any, cpus, any.level_with_all(cpus)) : Nearness::partial;
    verdict.nearness = verdict.remote_gpus > 0 ? Nearness::remote : std::max(verdict.nearness, spread);
    verdict.spans_numa_nodes = verdict.local() && has_several_homes && kind.name == "gpu";
    verdict.leaves_numa_node =
        verdict.nearness == Nearness::socket && any.numa_node_known && kind.name == "gpu";
    return verdict;
  }
  return std::nullopt;
}

Reach Locality::reach(const Grants& grants) const {
  Reach all;
  for (const Kind& kind : kinds_) {
    Reach any_of_kind;
    for (const Member& member : kind.members) {
      if (member.reach.known() && member.gres.granted(grants)) widen(any_of_kind, member.reach);
    }
    narrow(all, any_of_kind);
  }
  return all;
}

std::vector<Reach> Locality::reaches(std::span<const Grants> grants) const {
  std::vector<Reach> all;
  all.reserve(grants.size());
  for (std::size_t at = 0; at < grants.size(); ++at) {
    if (at > 0 && grants[at] == grants[at - 1]) {
      all.push_back(all.back());
    } else {
      all.push_back(grants[at].empty() ? Reach{} : reach(grants[at]));
    }
  }
  return all;
}

bool Locality::all_near(const Grants& grants, const CpuSet& cpus) const {
  for (const Kind& kind : kinds_) {
    for (const Member& member : kind.members) {
      const CpuSet& nearest = member.reach.cache.empty() ? member.reach.numa_node : member.reach.cache;
      if (member.reach.known() && member.gres.granted(grants) && !cpus.within(nearest)) return false;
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
