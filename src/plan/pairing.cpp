// Brings tasks next to their devices. Each rank keeps the devices that Slurm gives it; only CPUs move.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "plan/binding.h"
#include "plan/transport.h"

namespace pinfold {
namespace {

// Sorts items into classes of equals, so that the work grows with the classes and not with the tasks.
template <typename Item>
struct Classes {
  std::vector<const Item*> examples;
  std::vector<std::size_t> of;

  explicit Classes(std::span<const Item> items) {
    for (const Item& item : items) {
      if (!of.empty() && *examples[of.back()] == item) {
        of.push_back(of.back());
        continue;
      }
      const auto same = std::ranges::find_if(examples, [&](const Item* example) { return *example == item; });
      of.push_back(static_cast<std::size_t>(same - examples.begin()));
      if (same == examples.end()) examples.push_back(&item);
    }
  }
};

// Whether `target` has room for the tasks that would use it. Those with a wider one count this class.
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
  const Classes<Reach> tasks(reaches);
  // One more local task outweighs any number on their NUMA node.
  const auto local_worth = static_cast<long>(masks.size()) + 1;
  Table worth_by_mask(masks.size());
  for (std::size_t at = 0; at < masks.size(); ++at) {
    worth_by_mask[at].reserve(tasks.examples.size());
    for (const Reach* reach : tasks.examples) {
      worth_by_mask[at].push_back(
          reach->local(masks[at]) ? local_worth + (masks[at].within(reach->numa_node) ? 1 : 0) : 0);
    }
  }
  const Classes<std::vector<long>> seats(worth_by_mask);
  Table worth;
  for (const std::vector<long>* row : seats.examples) worth.push_back(*row);
  Table held(worth.size(), std::vector<long>(tasks.examples.size()));
  for (std::size_t task = 0; task < masks.size(); ++task) ++held[seats.of[task]][tasks.of[task]];

  if (!improve_deal(worth, held)) return std::nullopt;

  // Tasks stay where the best deal has room for them; the rest share out the masks that they leave.
  std::vector<std::size_t> movers;
  std::vector<std::vector<std::size_t>> vacant(seats.examples.size());
  for (std::size_t task = 0; task < masks.size(); ++task) {
    if (long& room = held[seats.of[task]][tasks.of[task]]; room > 0) {
      --room;
    } else {
      movers.push_back(task);
      vacant[seats.of[task]].push_back(task);
    }
  }
  std::vector<std::size_t> source(masks.size());
  std::iota(source.begin(), source.end(), 0);
  std::vector<std::size_t> taken(vacant.size());
  for (const std::size_t task : movers) {
    std::size_t seat = 0;
    while (held[seat][tasks.of[task]] == 0) ++seat;
    --held[seat][tasks.of[task]];
    source[task] = vacant[seat][taken[seat]++];
  }
  std::vector<CpuSet> dealt;
  dealt.reserve(masks.size());
  for (const std::size_t from : source) dealt.push_back(masks[from]);
  return dealt;
}

std::optional<std::vector<CpuSet>> narrow_masks(const CpuSet& cpus, unsigned cpus_per_task,
                                                std::span<const Reach> reaches) {
  const Classes<Reach> tasks(reaches);
  std::vector<std::size_t> counts(tasks.examples.size());
  for (const std::size_t kind : tasks.of) ++counts[kind];

  std::vector<CpuSet> chosen(counts.size(), cpus);
  for (const auto level : {&Reach::package, &Reach::numa_node}) {
    std::vector<CpuSet> targets;
    for (const Reach* reach : tasks.examples) targets.push_back(reach->*level & cpus);
    for (std::size_t kind = 0; kind < targets.size(); ++kind) {
      if (has_room(targets[kind], targets, counts, cpus_per_task)) chosen[kind] = targets[kind];
    }
  }
  if (std::ranges::count(chosen, cpus) == std::ssize(chosen)) return std::nullopt;
  std::vector<CpuSet> masks;
  masks.reserve(reaches.size());
  for (const std::size_t kind : tasks.of) masks.push_back(chosen[kind]);
  return masks;
}

// Slurm reads these words in any case.
bool devices_follow_cpus(const pinfold_step& step) {
  const auto has = [&](const char* word) {
    return step.device_bind != nullptr && strcasestr(step.device_bind, word) != nullptr;
  };
  return step.binds_closest || has("closest") || has("single");
}

bool may_pair(const NodeConfig& config, const pinfold_step& step) {
  const bool movable =
      config.has_affinity_plugin ? step.cpu_bind_kind == PINFOLD_BIND_MASKS : config.cgroup.constrain_cores;
  return step.kind == PINFOLD_TASKS && step.tasks > 1 && movable && !devices_follow_cpus(step) &&
         !step.asked_placement && step.asked_cpu_bind == nullptr && !step.options.no_pairing;
}

std::optional<std::vector<CpuSet>> pair_tasks(const Machine& machine, const Request& request,
                                              const CpuPlan& plan, std::span<const Reach> reaches) {
  if (plan.masks.size() == request.tasks) return permute_masks(plan.masks, reaches);
  if (plan.masks.size() > 1) return std::nullopt;

  // A node line may count a whole core as one CPU.
  const Geometry& geometry = machine.geometry();
  const unsigned need = request.cpus_per_task * std::max(1U, geometry.threads() / geometry.cpus);
  if (plan.masks.empty()) return narrow_masks(plan.step, need, reaches);

  // task/affinity left the tasks unbound on purpose, so together they keep all of their CPUs.
  auto masks = narrow_masks(plan.masks.front(), need, reaches);
  CpuSet used;
  for (const CpuSet& mask : masks.value_or(std::vector<CpuSet>{})) used |= mask;
  return used == plan.masks.front() ? masks : std::nullopt;
}

}  // namespace pinfold
