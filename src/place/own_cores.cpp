// The option `cpu`, for the tasks of a step.
#include <algorithm>

#include "place/layout.h"
#include "place/stages.h"

namespace pinfold {
namespace {

// --thread-spec takes the last thread of the last core of each socket in turn, from the last socket on. They
// stay in the step's cpuset, and task/affinity leaves them out of its masks.
CpuSet reserved_by_thread_spec(const Machine& machine, unsigned count) {
  const Geometry& geometry = machine.geometry();
  CpuSet reserved;
  for (unsigned turn = 0; turn < std::min(count, geometry.threads()); ++turn) {
    const unsigned from_last =
        turn % geometry.sockets * geometry.cores_per_socket + turn % geometry.cores() / geometry.sockets;
    const std::span<const Cpu> threads = machine.cpus_of(Core{geometry.cores() - 1 - from_last});
    const unsigned thread = geometry.threads_per_core - 1 - turn / geometry.cores();
    if (thread < threads.size()) reserved.add(threads[thread]);
  }
  return reserved;
}

TaskDemand demand_of(const FencedStep& step) {
  const PlacementRequest& request = step.request;
  TaskDemand demand{step.allocation().tasks, 0, request.threads_per_core};
  if (!request.gave_cpus_per_task) return demand;
  unsigned threads_per_cpu = step.node.machine.geometry().threads_per_cpu();
  if (request.threads_per_core != 0) threads_per_cpu = std::min(threads_per_cpu, request.threads_per_core);
  demand.threads_per_task = step.allocation().cpus_per_task * threads_per_cpu;
  return demand;
}

// The devices beside which each task should be put. Where devices follow the CPUs, the tasks are put beside
// their shares by rank, and Slurm then gives them those.
std::vector<Grants> targets_of(const FencedStep& step, const Placement& placement) {
  if (step.allocation().device_binding == DeviceBinding::follows_cpus)
    return shares_by_rank(step.grants(), step.gpus_as_counted(), placement.tasks.size());
  std::vector<Grants> targets(placement.tasks.size());
  std::ranges::transform(placement.tasks, targets.begin(), &TaskPlacement::target_devices);
  return targets;
}

// Each core of `idle` goes to the nearest task, and of those to the one with the fewest CPUs.
void hand_out(const Topology& topology, const CpuSet& idle, std::vector<CpuSet>& masks) {
  if (idle.empty()) return;
  for (const Cell& cell : cut_into_slots(topology, idle, {}).cells) {
    const Reach reach{topology.packages_of(cell.cpus), topology.numa_node_of(cell.cpus)};
    const auto claim = [&](const CpuSet& mask) { return std::pair(reach.level_with_any(mask), mask.size()); };
    for (const CpuSet& core : cell.slots) *std::ranges::min_element(masks, {}, claim) |= core;
  }
}

}  // namespace

std::vector<CpuSet> own_cores(const FencedStep& step, Placement& placement) {
  const CpuSet usable = (step.fence.cpus.step & step.node.online) -
                        reserved_by_thread_spec(step.node.machine, step.request.reserved_threads);
  const CpuSlots slots = cut_into_slots(step.topology(), usable, demand_of(step));
  if (slots.tasks_per_slot > 1) {
    placement.say_unmet(PINFOLD_OPTION_CPU,
                        message("the tasks want more CPUs than the step has, so some share them"));
  }
  const Locality locality(step.node.machine, step.node.devices);
  std::vector<CpuSet> masks = lay_out(step.topology(), slots, locality.reaches(targets_of(step, placement)));
  if (placement.user_gave(PINFOLD_OPTION_CPU)) return masks;

  // A site's default takes away nothing that Slurm would have given to a task.
  CpuSet idle;
  for (const TaskPlacement& task : placement.tasks) idle |= task.cpus & usable;
  for (const CpuSet& mask : masks) idle -= mask;
  hand_out(step.topology(), idle, masks);
  return masks;
}

}  // namespace pinfold
