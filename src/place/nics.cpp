#include "place/nics.h"

#include <algorithm>
#include <climits>
#include <map>
#include <set>

namespace pinfold {
namespace {

// Less is nearer. The parts are the number of PCI bridges in common, negated, then the level that the two
// share, and then the NUMA distance.
using NicDistance = std::tuple<long, Nearness, unsigned>;

// A GPU, or a task's CPUs.
struct Origin {
  CpuSet cpus;
  std::vector<unsigned> bridges;
};

long common_bridges(const Origin& origin, const PciFunction& nic) {
  return std::ranges::mismatch(origin.bridges, nic.bridges).in1 - origin.bridges.begin();
}

NicDistance distance_to(const Topology& topology, const Origin& origin, const PciFunction& nic) {
  const Reach reach{topology.packages_of(nic.cpus), topology.numa_node_of(nic.cpus)};
  const Nearness nearness = reach.level_with_any(origin.cpus);
  unsigned distance = nearness == Nearness::numa_node ? 0 : UINT_MAX;
  if (distance != 0 && !origin.cpus.empty() && !nic.cpus.empty())
    distance =
        topology.numa_distance(topology.home_of(*origin.cpus.begin()), topology.home_of(*nic.cpus.begin()));
  return {-common_bridges(origin, nic), nearness, distance};
}

// A NIC that is a GRES belongs to the tasks that may open one of its files.
bool is_open(const Node& node, const Nic& nic, const Grants& grants) {
  bool is_gres = false;
  for (std::size_t at = 0; at < node.devices.size(); ++at) {
    if (node.devices[at].location.pci != nic.pci.address) continue;
    if (grants[at]) return true;
    is_gres = true;
  }
  return !is_gres;
}

using NicList = std::vector<std::size_t>;

Origin origin_of(const Node& node, const Gres& gpu) {
  const GresDevice& device = gpu.device(node.devices);
  Origin origin{cpus_beside(node.machine, device), {}};
  if (const PciFunction* function = node.machine.topology().find_pci(device.location.pci))
    origin.bridges = function->bridges;
  return origin;
}

NicList nearest_of(const Topology& topology, std::span<const Nic> nics, const NicList& among,
                   const Origin& origin) {
  NicList best;
  NicDistance least;
  for (const std::size_t nic : among) {
    const NicDistance distance = distance_to(topology, origin, nics[nic].pci);
    if (!best.empty() && distance > least) continue;
    if (distance != least) best.clear();
    least = distance;
    best.push_back(nic);
  }
  return best;
}

// The fabric with a card on the PCI switch of the most GPUs. Failing that, Ethernet comes last, as it often
// serves for management or storage. Port states do not count, so that the choice never changes.
Fabric main_fabric(const Node& node, std::span<const Nic> nics, const NicList& candidates) {
  std::map<Fabric, unsigned> gpus_beside;
  for (const Gres& gpu : all_gpus(node.devices)) {
    const Origin origin = origin_of(node, gpu);
    std::set<Fabric> fabrics;
    for (const std::size_t nic : nearest_of(node.machine.topology(), nics, candidates, origin)) {
      if (common_bridges(origin, nics[nic].pci) > 0) fabrics.insert(nics[nic].fabric);
    }
    for (const Fabric fabric : fabrics) ++gpus_beside[fabric];
  }
  const auto merit = [&](std::size_t nic) {
    return std::tuple(gpus_beside[nics[nic].fabric], nics[nic].fabric != Fabric::roce,
                      nics[nic].gigabytes_a_second);
  };
  return nics[*std::ranges::max_element(candidates, {}, merit)].fabric;
}

// A link slower than eight lanes of PCIe 3 is for management, as are the ports that manage NVSwitches. A card
// of unknown speed is accepted unless it is Ethernet.
bool is_for_jobs(const Nic& nic) {
  constexpr float kLeastLink = 7.8F;
  const bool speed_is_unknown = nic.gigabytes_a_second == 0;
  if (nic.fabric == Fabric::none) return false;
  return nic.gigabytes_a_second >= kLeastLink || (speed_is_unknown && nic.fabric != Fabric::roce);
}

NicList nics_of_main_fabric(const Node& node, std::span<const Nic> nics) {
  constexpr float kLeastShareOfBest = 0.6F;
  NicList fast;
  for (std::size_t at = 0; at < nics.size(); ++at) {
    if (is_for_jobs(nics[at])) fast.push_back(at);
  }
  if (fast.empty()) return fast;
  const Fabric fabric = main_fabric(node, nics, fast);
  std::erase_if(fast, [&](std::size_t at) { return nics[at].fabric != fabric; });
  float best = 0;
  for (const std::size_t at : fast) best = std::max(best, nics[at].gigabytes_a_second);
  std::erase_if(fast, [&](std::size_t at) {
    const float speed = nics[at].gigabytes_a_second;
    return speed > 0 && speed < best * kLeastShareOfBest;
  });
  return fast;
}

// Many Ethernet cards that can do RoCE serve storage or logins, on a switch without RDMA. So one counts only
// if it has at least 16 lanes of PCIe 4, under the same bridge as a GPU.
bool is_plainly_for_rdma(const Node& node, const Nic& nic) {
  constexpr float kLeastLink = 31;
  if (nic.fabric != Fabric::roce) return true;
  const auto shares_a_bridge = [&](const Gres& gpu) {
    return common_bridges(origin_of(node, gpu), nic.pci) > 0;
  };
  return nic.gigabytes_a_second >= kLeastLink && std::ranges::any_of(all_gpus(node.devices), shares_a_bridge);
}

NicList listed_nics(std::span<const Nic> nics, std::string_view list) {
  const std::vector<std::string_view> names = split(list, ",");
  NicList listed;
  for (std::size_t at = 0; at < nics.size(); ++at) {
    const auto is_named = [&](const std::string& name) { return std::ranges::count(names, name) > 0; };
    if (is_named(nics[at].fabric_device) || is_named(nics[at].interface)) listed.push_back(at);
  }
  return listed;
}

// Maps each set of equally near NICs to the tasks that want it. A task is listed once for each of its GPUs
// that is nearest to the set, or once for its CPUs if it has no GPU.
std::map<NicList, std::vector<std::size_t>> claims_of(const FencedStep& step, const Placement& placement,
                                                      const NicList& fast) {
  const std::vector<Gres> gpus = step.gpus();
  std::map<std::pair<std::size_t, const Gres*>, NicList> nearest_to_gpus;  // by fence and GPU
  std::map<NicList, std::vector<std::size_t>> claims;
  for (std::size_t at = 0; at < placement.tasks.size(); ++at) {
    const auto nearest = [&](const Origin& origin) {
      NicList open = fast;
      std::erase_if(open, [&](std::size_t nic) {
        return !is_open(step.node, step.nics()[nic], step.fence.tasks[at].grants);
      });
      return nearest_of(step.topology(), step.nics(), open, origin);
    };
    bool has_gpu = false;
    for (const Gres& gpu : gpus) {
      if (!gpu.granted(placement.tasks[at].target_devices)) continue;
      has_gpu = true;
      const auto [known, is_new] = nearest_to_gpus.try_emplace({step.fence.tasks.of_task[at], &gpu});
      if (is_new) known->second = nearest(origin_of(step.node, gpu));
      claims[known->second].push_back(at);
    }
    if (!has_gpu) claims[nearest({placement.tasks[at].cpus, {}})].push_back(at);
  }
  return claims;
}

// FI_VERBS_DEVICE_NAME is a prefix, so mlx5_1 would admit mlx5_10.
bool is_prefix_of_another(std::span<const Nic> nics, const std::string& name) {
  return std::ranges::any_of(nics, [&](const Nic& other) {
    return other.fabric_device != name && other.fabric_device.starts_with(name);
  });
}

}  // namespace

std::vector<std::size_t> fast_nics(const Node& node, std::span<const Nic> nics) {
  const std::string_view list = node.settings.nics;
  NicList fast = list.empty() ? nics_of_main_fabric(node, nics) : listed_nics(nics, list);
  std::erase_if(fast, [&](std::size_t at) { return nics[at].active_port == 0; });
  return fast;
}

bool add_nics(const FencedStep& step, Placement& placement) {
  const NicList fast = fast_nics(step.node, step.nics());
  const bool was_chosen = placement.has(PINFOLD_NIC_BY_NAME) || step.node.settings.nics[0] != '\0';
  const auto is_for_rdma = [&](std::size_t nic) { return is_plainly_for_rdma(step.node, step.nics()[nic]); };
  if (!was_chosen && std::ranges::none_of(fast, is_for_rdma)) return false;
  const auto claims = claims_of(step, placement, fast);
  // A step without GPUs would otherwise use every card. Unless `nic` was given by name, it gets no variables
  // that would leave a card unused.
  std::set<std::size_t> claimed;
  for (const auto& [nics, tasks] : claims) claimed.insert(nics.begin(), nics.end());
  if (!placement.has(PINFOLD_NIC_BY_NAME) && step.gpus().empty() && claimed.size() < fast.size())
    return false;

  for (const auto& [nics, tasks] : claims) {
    for (std::size_t turn = 0; !nics.empty() && turn < std::max(nics.size(), tasks.size()); ++turn) {
      const bool has_more_nics = nics.size() > tasks.size();
      NicList& own = placement.tasks[tasks[has_more_nics ? turn * tasks.size() / nics.size() : turn]].nics;
      const std::size_t nic = nics[turn % nics.size()];
      if (std::ranges::count(own, nic) == 0) own.push_back(nic);
    }
  }
  return !claims.contains({});
}

std::vector<Variable> nic_variables(std::span<const Nic> nics, std::span<const std::size_t> chosen,
                                    bool by_name) {
  std::vector<Variable> variables;
  const auto add = [&](const char* name, const std::string& value, bool takes_list) {
    const auto known = std::ranges::find(variables, name, &Variable::name);
    if (known == variables.end()) {
      variables.push_back({name, value});
    } else if (takes_list) {
      known->value += "," + value;
    }
  };
  for (const std::size_t at : chosen) {
    const Nic& nic = nics[at];
    const std::string& device = nic.fabric_device;
    const bool has_verbs = nic.fabric == Fabric::infiniband || nic.fabric == Fabric::roce;
    if (device.empty()) continue;
    if (has_verbs) add(kUcxVariable, formatted("{}:{}", device, nic.active_port), true);
    if (!by_name) continue;
    if (has_verbs && chosen.size() == 1 && !is_prefix_of_another(nics, device))
      add(kVerbsVariable, device, false);
    if (nic.fabric == Fabric::slingshot) add(kCxiVariable, device, true);
    if (nic.fabric == Fabric::efa) add(kEfaVariable, device, true);
    if (nic.fabric == Fabric::omni_path && device.starts_with("hfi1_"))
      add(kOpxVariable, device.substr(5), false);
  }
  return variables;
}

}  // namespace pinfold
