#include "place/nics.h"

#include <algorithm>
#include <climits>
#include <map>

namespace pinfold {
namespace {

// Less is nearer: minus the PCI bridges in common, then the level that the two share, then the NUMA distance.
using NicDistance = std::tuple<long, Nearness, unsigned>;

// A GPU, or a task's CPUs.
struct Origin {
  CpuSet cpus;
  std::vector<unsigned> bridges;
};

unsigned numa_distance(const Topology& topology, const CpuSet& from, const CpuSet& to) {
  if (from.empty() || to.empty()) return UINT_MAX;
  const std::size_t row = topology.home_of(*from.begin());
  const std::size_t column = topology.home_of(*to.begin());
  if (row >= topology.numa_nodes.size() || column >= topology.numa_nodes[row].distances.size())
    return UINT_MAX;
  return topology.numa_nodes[row].distances[column];
}

NicDistance distance_to(const Topology& topology, const Origin& origin, const PciFunction& nic) {
  const auto common = std::ranges::mismatch(origin.bridges, nic.bridges).in1 - origin.bridges.begin();
  Nearness nearness = Nearness::remote;
  if (topology.packages_of(nic.cpus).meets(origin.cpus)) nearness = Nearness::socket;
  if (topology.numa_node_of(nic.cpus).meets(origin.cpus)) nearness = Nearness::numa_node;
  const unsigned distance =
      nearness == Nearness::numa_node ? 0 : numa_distance(topology, origin.cpus, nic.cpus);
  return {-common, nearness, distance};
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

class NicChooser {
 public:
  explicit NicChooser(const Node& node)
      : node_(node),
        topology_(node.machine.topology()),
        fast_(fast_nics(topology_)),
        users_(topology_.nics.size()) {}

  std::vector<std::size_t> choose(const TaskPlacement& task, std::size_t fence, const Grants& open) {
    std::vector<std::size_t> chosen;
    const std::vector<Gres> gpus = granted_gres(node_.devices, task.target_devices);
    for (const Gres& gpu : gpus) take_turn(nearest_to_gpu(gpu.files.back(), fence, open), chosen);
    if (gpus.empty()) take_turn(nearest({task.cpus, {}}, open), chosen);
    return chosen;
  }

 private:
  std::vector<std::size_t> nearest(const Origin& origin, const Grants& open) const {
    std::vector<std::size_t> best;
    NicDistance least;
    for (const std::size_t nic : fast_) {
      if (!is_open(node_, topology_.nics[nic], open)) continue;
      const NicDistance distance = distance_to(topology_, origin, topology_.nics[nic].pci);
      if (!best.empty() && distance > least) continue;
      if (distance != least) best.clear();
      least = distance;
      best.push_back(nic);
    }
    return best;
  }

  const std::vector<std::size_t>& nearest_to_gpu(std::size_t file, std::size_t fence, const Grants& open) {
    const auto [entry, is_new] = nearest_to_gpus_.try_emplace({file, fence});
    if (!is_new) return entry->second;
    const GresDevice& gpu = node_.devices[file];
    Origin origin{cpus_beside(node_.machine, gpu), {}};
    if (const PciFunction* function = topology_.find_pci(gpu.location.pci))
      origin.bridges = function->bridges;
    return entry->second = nearest(origin, open);
  }

  void take_turn(const std::vector<std::size_t>& candidates, std::vector<std::size_t>& chosen) {
    if (candidates.empty()) return;
    const std::size_t nic =
        *std::ranges::min_element(candidates, {}, [&](std::size_t each) { return users_[each]; });
    ++users_[nic];
    if (std::ranges::find(chosen, nic) == chosen.end()) chosen.push_back(nic);
  }

  const Node& node_;
  const Topology& topology_;
  const std::vector<std::size_t> fast_;
  std::vector<unsigned> users_;  // of each NIC
  std::map<std::pair<std::size_t, std::size_t>, std::vector<std::size_t>>
      nearest_to_gpus_;  // by file and fence
};

}  // namespace

// Cards with RDMA over Ethernet often serve for management or storage. So they count only on a node with no
// other fabric, and only on a link of at least eight lanes of PCIe 3.
std::vector<std::size_t> fast_nics(const Topology& topology) {
  constexpr float kLeastRoceLink = 7.8F;
  constexpr float kLeastShareOfBest = 0.6F;
  std::vector<std::size_t> fabric;
  std::vector<std::size_t> roce;
  for (std::size_t at = 0; at < topology.nics.size(); ++at) {
    const Nic& nic = topology.nics[at];
    if (nic.fabric == Fabric::none || nic.active_port == 0) continue;
    if (nic.fabric != Fabric::roce) {
      fabric.push_back(at);
    } else if (nic.gigabytes_a_second >= kLeastRoceLink) {
      roce.push_back(at);
    }
  }
  std::vector<std::size_t> fast = fabric.empty() ? roce : fabric;
  float best = 0;
  for (const std::size_t at : fast) best = std::max(best, topology.nics[at].gigabytes_a_second);
  std::erase_if(fast, [&](std::size_t at) {
    const float speed = topology.nics[at].gigabytes_a_second;
    return speed > 0 && speed < best * kLeastShareOfBest;
  });
  return fast;
}

bool add_nics(const FencedStep& step, Placement& placement) {
  NicChooser chooser(step.node);
  bool all_have_one = true;
  for (std::size_t at = 0; at < placement.tasks.size(); ++at) {
    TaskPlacement& task = placement.tasks[at];
    task.nics = chooser.choose(task, step.fence.tasks.of_task[at], step.fence.tasks[at].grants);
    if (task.nics.empty()) all_have_one = false;
  }
  return all_have_one;
}

std::vector<Variable> nic_variables(const Topology& topology, std::span<const std::size_t> nics) {
  std::vector<Variable> variables;
  const auto add = [&](const char* name, const std::string& value, bool takes_list) {
    const auto known = std::ranges::find(variables, name, &Variable::name);
    if (known == variables.end()) {
      variables.push_back({name, value});
    } else if (takes_list) {
      known->value += "," + value;
    }
  };
  for (const std::size_t at : nics) {
    const Nic& nic = topology.nics[at];
    const std::string& device = nic.fabric_device;
    if (device.empty()) continue;
    if (nic.fabric == Fabric::slingshot) {  // which UCX does not drive
      add(kCxiVariable, device, true);
      continue;
    }
    add(kUcxVariable, formatted("{}:{}", device, nic.active_port), true);
    if (nic.fabric == Fabric::efa) {
      add(kEfaVariable, device, true);
    } else {
      add(kVerbsVariable, device, false);
    }
  }
  return variables;
}

}  // namespace pinfold
