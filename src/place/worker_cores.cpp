// How workers divide their task's cores. They take those on their GPUs' socket, and leave the other sockets
// idle. A worker that would then have much less than its fair share also gets cores elsewhere, since too few
// cores do more harm than far ones.
#include <algorithm>

#include "place/layout.h"
#include "place/workers.h"

namespace pinfold {
namespace {

// The workers whose GPUs are on one socket, or on sockets that they have in common.
struct Neighbours {
  CpuSet sockets;
  std::vector<std::size_t> workers;
};

std::vector<Neighbours> group_by_socket(std::span<const Reach> reaches, const CpuSet& anywhere) {
  std::vector<Neighbours> groups;
  for (std::size_t worker = 0; worker < reaches.size(); ++worker) {
    Neighbours joined{reaches[worker].known() ? reaches[worker].package : anywhere, {worker}};
    std::erase_if(groups, [&](const Neighbours& group) {
      if (!group.sockets.meets(joined.sockets)) return false;
      joined.sockets |= group.sockets;
      joined.workers.insert(joined.workers.begin(), group.workers.begin(), group.workers.end());
      return true;
    });
    groups.push_back(std::move(joined));
  }
  return groups;
}

// Adds idle slots until the mask has so many CPUs, those on its GPUs' socket first.
void top_up(CpuSet& mask, unsigned wanted, const Reach& reach, const CpuSlots& slots, CpuSet& used) {
  for (const bool near : {true, false}) {
    for (const Cell& cell : slots.cells) {
      for (const CpuSet& slot : cell.slots) {
        if (mask.size() >= wanted || slot.meets(used) || reach.local(slot) != near) continue;
        mask |= slot;
        used |= slot;
      }
    }
  }
}

}  // namespace

std::vector<CpuSet> divide_cores(const Node& node, const CpuSet& cpus,
                                 std::span<const Grants> gpus_of_workers, std::size_t gpus) {
  const Topology& topology = node.machine.topology();
  const std::vector<Reach> reaches = Locality(node.machine, node.devices).reaches(gpus_of_workers);
  const CpuSlots slots =
      cut_into_slots(topology, cpus, {static_cast<unsigned>(std::max(reaches.size(), gpus))});
  const unsigned fair = slots.slots_per_task * slots.cells.front().slots.front().size();

  // A few reserved cores on one socket are no reason to leave it.
  const auto is_short = [&](const Neighbours& group) {
    return std::size_t{4} * (cpus & group.sockets).size() < 3 * group.workers.size() * fair;
  };
  const std::vector<Neighbours> groups = group_by_socket(reaches, cpus);
  const bool some_are_short = std::ranges::any_of(groups, is_short);

  std::vector<CpuSet> masks(reaches.size());
  CpuSet used;
  for (const Neighbours& group : groups) {
    const CpuSet near = cpus & group.sockets;
    if (near.empty()) continue;
    TaskDemand demand{static_cast<unsigned>(group.workers.size())};
    if (some_are_short && near.size() > demand.tasks * fair) demand.threads_per_task = fair;
    std::vector<Reach> of_group;
    for (const std::size_t worker : group.workers) of_group.push_back(reaches[worker]);
    const std::vector<CpuSet> laid_out = lay_out(topology, cut_into_slots(topology, near, demand), of_group);
    for (std::size_t at = 0; at < laid_out.size(); ++at) used |= masks[group.workers[at]] = laid_out[at];
  }
  for (const Neighbours& group : groups) {
    if (!is_short(group)) continue;
    for (const std::size_t worker : group.workers) {
      top_up(masks[worker], fair, reaches[worker], slots, used);
      if (masks[worker].empty()) masks[worker] = cpus;
    }
  }
  return masks;
}

}  // namespace pinfold
