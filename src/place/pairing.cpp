#include "place/pairing.h"

#include <algorithm>

#include "place/classes.h"
#include "place/transport.h"

namespace pinfold {
namespace {

// One more local task is worth more than any number on their NUMA node, and one more of those more than any
// number on their cache.
long worth_of(const CpuSet& mask, const Reach& reach, long tasks) {
  const Nearness level = reach.known() ? reach.level_with_all(mask) : Nearness::remote;
  if (level == Nearness::remote) return 0;
  const long on_socket = (tasks + 1) * (tasks + 1);
  const long on_numa_node = on_socket + tasks + 1;
  const std::array worth_at_level{on_numa_node + 1, on_numa_node, on_socket};
  return worth_at_level.at(number(level));
}

// Whether `target` has enough CPUs for all tasks whose targets overlap it. Tasks with a wider target are not
// counted, since they can run on the rest of theirs.
bool has_room(const CpuSet& target, std::span<const CpuSet> targets, std::span<const std::size_t> counts,
              unsigned cpus_per_task) {
  std::size_t tasks = 0;
  for (std::size_t at = 0; at < targets.size(); ++at) {
    const bool wider = target.within(targets[at]) && target != targets[at];
    if (targets[at].meets(target) && !wider) tasks += counts[at];
  }
  return !target.empty() && tasks * cpus_per_task <= target.size();
}

}  // namespace

std::optional<std::vector<CpuSet>> permute_masks(std::span<const CpuSet> masks,
                                                 std::span<const Reach> reaches) {
  // Tasks are alike if they have the same reach, and masks if they are worth the same to every task.
  const Classes<Reach> task_classes(reaches);
  Table worth_by_mask(masks.size());
  for (std::size_t at = 0; at < masks.size(); ++at) {
    worth_by_mask[at].reserve(task_classes.examples.size());
    for (const Reach* reach : task_classes.examples) {
      worth_by_mask[at].push_back(worth_of(masks[at], *reach, std::ssize(masks)));
    }
  }
  const Classes<std::vector<long>> mask_classes(worth_by_mask);
  Table worth;
  for (const std::vector<long>* row : mask_classes.examples) worth.push_back(*row);
  Table held(worth.size(), std::vector<long>(task_classes.examples.size()));
  for (std::size_t task = 0; task < masks.size(); ++task)
    ++held[mask_classes.of[task]][task_classes.of[task]];

  if (!improve_deal(worth, held)) return std::nullopt;

  // A task keeps its mask if the best deal still has such a task on such a mask.
  std::vector<std::size_t> movers;
  std::vector<std::vector<std::size_t>> vacated(worth.size());
  for (std::size_t task = 0; task < masks.size(); ++task) {
    long& wanted = held[mask_classes.of[task]][task_classes.of[task]];
    if (wanted > 0) {
      --wanted;
    } else {
      movers.push_back(task);
      vacated[mask_classes.of[task]].push_back(task);
    }
  }
  // The others share out the masks that they leave.
  std::vector<CpuSet> dealt(masks.begin(), masks.end());
  std::vector<std::size_t> taken(worth.size());
  for (const std::size_t task : movers) {
    const std::size_t task_class = task_classes.of[task];
    std::size_t mask_class = 0;
    while (held[mask_class][task_class] == 0) ++mask_class;
    --held[mask_class][task_class];
    const std::size_t former_holder = vacated[mask_class][taken[mask_class]++];
    dealt[task] = masks[former_holder];
  }
  return dealt;
}

std::optional<std::vector<CpuSet>> narrow_masks(const CpuSet& cpus, unsigned cpus_per_task,
                                                std::span<const Reach> reaches) {
  const Classes<Reach> classes(reaches);
  std::vector<std::size_t> counts(classes.examples.size());
  for (const std::size_t task_class : classes.of) ++counts[task_class];

  // Each class ends on the narrowest level that has room for it.
  std::vector<CpuSet> chosen(counts.size(), cpus);
  for (const Nearness level : {Nearness::socket, Nearness::numa_node, Nearness::cache}) {
    std::vector<CpuSet> targets;
    for (const Reach* reach : classes.examples) targets.push_back(reach->at(level) & cpus);
    for (std::size_t at = 0; at < targets.size(); ++at) {
      if (has_room(targets[at], targets, counts, cpus_per_task)) chosen[at] = targets[at];
    }
  }
  if (std::ranges::count(chosen, cpus) == std::ssize(chosen)) return std::nullopt;
  std::vector<CpuSet> masks;
  masks.reserve(reaches.size());
  for (const std::size_t task_class : classes.of) masks.push_back(chosen[task_class]);
  return masks;
}

std::optional<Reason> obstacle_to_pairing(const FencedStep& step) {
  const PlacementRequest& request = step.request;
  const NodeConfig& config = step.node.config;
  if (step.allocation().kind != PINFOLD_TASKS) return Reason::not_srun;
  if (request.asked_placement || request.user_chose_cpus()) return Reason::chosen_by_user;
  if (step.allocation().device_binding == DeviceBinding::follows_cpus) return Reason::devices_follow_cpus;
  if (step.node.settings.no_pairing) return Reason::disabled_by_site;
  if (step.allocation().tasks == 1) return Reason::no_better;
  const bool movable = config.has_affinity_plugin ? request.cpu_bind_kind == PINFOLD_BIND_MASKS
                                                  : config.cgroup.constrain_cores;
  if (!movable) return Reason::immovable;
  return std::nullopt;
}

std::optional<std::vector<CpuSet>> pair_tasks(const FencedStep& step, std::span<const TaskPlacement> tasks) {
  const Machine& machine = step.node.machine;
  const std::vector<CpuSet>& masks = step.fence.masks;
  const Locality locality(machine, step.node.devices);
  if (locality.all_near(step.grants(), step.fence.cpus.step)) return std::nullopt;
  std::vector<Grants> own_devices(tasks.size());
  std::ranges::transform(tasks, own_devices.begin(), &TaskPlacement::own_devices);
  const std::vector<Reach> reaches = locality.reaches(own_devices);
  if (masks.size() == tasks.size()) return permute_masks(masks, reaches);
  if (masks.size() > 1) return std::nullopt;

  const unsigned threads_per_task = step.allocation().cpus_per_task * machine.geometry().threads_per_cpu();
  if (masks.empty()) return narrow_masks(step.fence.cpus.step, threads_per_task, reaches);

  // task/affinity gave all tasks one mask on purpose, so between them they must keep all of its CPUs.
  auto narrowed = narrow_masks(masks.front(), threads_per_task, reaches);
  if (!narrowed) return std::nullopt;
  CpuSet used;
  for (const CpuSet& mask : *narrowed) used |= mask;
  if (used != masks.front()) return std::nullopt;
  return narrowed;
}

}  // namespace pinfold
