#include "command/run/imagined_step.h"

#include <algorithm>
#include <map>

namespace pinfold {
namespace {

// Being in a GPU's cache counts only as being on its NUMA node, since one cache is too small for most tasks.
Nearness worst_nearness(const Node& node, const Placement& placement) {
  Nearness worst = Nearness::numa_node;
  for (const auto& proximity : judge_tasks(node, placement.tasks)) {
    if (proximity) worst = std::max(worst, proximity->nearness);
  }
  return worst;
}

Nearness worst_nearness_with(const FencedStep& step, unsigned cpus_per_task) {
  Fence fence = step.fence;
  fence.allocation.cpus_per_task = cpus_per_task;
  PlacementRequest request = step.request;
  request.gave_cpus_per_task = true;
  return worst_nearness(step.node, place_or_throw({step.node, fence, request}));
}

}  // namespace

Placement place_or_throw(const FencedStep& step) {
  Placement placement = place(step);
  if (placement.reason == Reason::failed) throw Error("{}", placement.warnings.back());
  return placement;
}

std::optional<NearerSize> find_nearer_size(const FencedStep& step, const Placement& placement) {
  if (step.request.gave_cpus_per_task || placement.reason != Reason::laid_out) return std::nullopt;
  const Nearness now = worst_nearness(step.node, placement);
  if (now == Nearness::numa_node || now == Nearness::unknown) return std::nullopt;
  const Nearness best = worst_nearness_with(step, 1);
  if (best >= now || best > Nearness::socket) return std::nullopt;

  unsigned fits = 1;
  unsigned too_many =
      placement.tasks.front().cpus.size() / step.node.machine.geometry().threads_per_cpu() + 1;
  while (fits + 1 < too_many) {
    const unsigned middle = (fits + too_many) / 2;
    if (worst_nearness_with(step, middle) <= best) {
      fits = middle;
    } else {
      too_many = middle;
    }
  }
  return NearerSize{fits, best};
}

unsigned main_numa_node(const FencedStep& step, const TaskPlacement& task) {
  const Node& node = step.node;
  const Topology& topology = node.machine.topology();
  const CpuSet beside_gpus = Locality(node.machine, node.devices).reach(task.target_devices).numa_node;
  CpuSet cpus = task.cpus & beside_gpus;
  if (cpus.empty()) cpus = step.fence.cpus.step & beside_gpus;
  if (cpus.empty()) cpus = task.cpus;
  std::map<unsigned, unsigned> cpus_on_node;
  for (const Cpu cpu : cpus) {
    const std::size_t home = topology.home_of(cpu);
    if (home < topology.numa_nodes.size()) ++cpus_on_node[topology.numa_nodes[home].id];
  }
  if (cpus_on_node.empty()) throw Error("CPUs {} are on no NUMA node", task.cpus.list());
  return std::ranges::max_element(cpus_on_node, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace pinfold
