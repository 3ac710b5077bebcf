// Where devices are, relative to cores, and what enforce-binding makes of a wrong Cores=.
#include <algorithm>

#include "pinfold/binding.h"

namespace pinfold {
namespace {

CpuSet place_of(const Machine& machine, const GresDevice& device) {
  if (!device.place.cpus.empty()) return device.place.cpus;
  if (!device.cores.empty()) return machine.cpus_of(device.cores);
  const std::vector<CpuSet>& packages = machine.topology().packages;
  return packages.size() == 1 ? packages.front() : CpuSet();
}

void narrow_if_possible(CpuSet& cpus, const CpuSet& to) {
  if (cpus.meets(to)) cpus &= to;
}

}  // namespace

Locality::Locality(const Machine& machine, std::span<const GresDevice> devices) {
  const Topology& topology = machine.topology();
  unsigned kind = 0;
  for (unsigned at = 0; at < devices.size(); ++at) {
    if (at == 0 || devices[at].name != devices[at - 1].name) ++kind;
    const CpuSet place = place_of(machine, devices[at]);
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
  if (device.cores.empty() || device.place.cpus.empty()) return false;
  const CoreSet local = machine.cores_of(machine.topology().packages_of(device.place.cpus));
  return !local.within(device.cores) && !device.cores.within(local) &&
         device.cores != right_cores(machine, device.place.cpus);
}

CoreSet right_cores(const Machine& machine, const CpuSet& place) {
  return machine.whole_sockets(machine.cores_of(place));
}

std::optional<std::string> find_misbinding(const Machine& machine, std::span<const GresDevice> devices,
                                           const Grants& grants, const CoreSet& step_cores) {
  CoreSet wrongly_named;
  CpuSet near;
  std::vector<std::string> culprits;
  const GresDevice* example = nullptr;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    if (!grants[at]) continue;
    near |= machine.topology().packages_of(place_of(machine, devices[at]));
    if (!devices[at].cores.meets(step_cores) || !cores_are_wrong(machine, devices[at])) continue;
    wrongly_named |= devices[at].cores;
    culprits.push_back(devices[at].path);
    example = &devices[at];
  }
  if (example == nullptr) return std::nullopt;
  const CoreSet stray = (step_cores & wrongly_named) - machine.cores_of(near);
  if (stray.empty()) return std::nullopt;
  return message(
      "cores {} (CPUs {}) are on another socket than {}, because gres.conf has Cores={} for {} where "
      "Cores={} is right",
      stray.list(), machine.cpus_of(stray).list(), fmt::join(culprits, ","), example->cores.list(),
      example->path, right_cores(machine, example->place.cpus).list());
}

std::optional<std::string> judge_misbinding(const std::string& misbinding, pinfold_gres_flag flag,
                                            const NodeConfig& config, const pinfold_options& options,
                                            bool holds_whole_node) {
  if (flag == PINFOLD_NO_FLAG || flag == PINFOLD_DISABLE_BINDING) return std::nullopt;
  const char* excuse = nullptr;
  if (options.enforce_binding_warns) excuse = "this site only warns";
  if (config.enforces_binding_by_default) excuse = "enforce-binding is this site's default";
  if (holds_whole_node) excuse = "the job holds the whole node";
  if (flag == PINFOLD_NO_ANSWER) excuse = "slurmctld did not say whether the job enforces binding";
  if (excuse == nullptr) throw Error("--gres-flags=enforce-binding cannot be met: {}", misbinding);
  return message("{}. The step runs, as {}", misbinding, excuse);
}

}  // namespace pinfold
