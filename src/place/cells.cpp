#include "place/cells.h"

#include <algorithm>
#include <cstdint>

namespace pinfold {
namespace {

using Threads = std::vector<Cpu>;

unsigned divide_up(std::size_t amount, std::size_t by) {
  return static_cast<unsigned>((amount + by - 1) / by);
}

// The threads of each core that tasks may use, for the cores that have any.
std::vector<Threads> usable_cores(const Topology& topology, const CpuSet& cpus, unsigned threads_per_core) {
  std::vector<Threads> cores;
  for (unsigned core = 0; core < topology.core_count(); ++core) {
    Threads usable;
    for (const Cpu cpu : topology.threads_of(core)) {
      const bool has_enough = threads_per_core != 0 && usable.size() == threads_per_core;
      if (cpus.has(cpu) && !has_enough) usable.push_back(cpu);
    }
    if (!usable.empty()) cores.push_back(std::move(usable));
  }
  return cores;
}

void add_slot(const Topology& topology, std::span<const Cpu> threads, std::vector<Cell>& cells) {
  const CellKey key = topology.cell_of(threads.front());
  auto cell = std::ranges::find_if(cells, [&](const CellKey& known) { return known == key; });
  if (cell == cells.end()) cell = cells.insert(cell, {key, {}, {}});
  CpuSet& slot = cell->slots.emplace_back();
  for (const Cpu cpu : threads) slot.add(cpu);
  cell->cpus |= slot;
}

// Tasks of one thread get the first threads of all cores before any second one. Larger ones get neighbours.
void add_thread_slots(const Topology& topology, const std::vector<Threads>& cores, CpuSlots& cpu_slots) {
  std::vector<std::pair<std::size_t, Cpu>> turns;
  for (const Threads& threads : cores) {
    for (std::size_t at = 0; at < threads.size(); ++at) turns.emplace_back(at, threads[at]);
  }
  if (cpu_slots.slots_per_task == 1)
    std::ranges::stable_sort(turns, {}, [](const auto& turn) { return turn.first; });
  for (const auto& [turn, cpu] : turns) add_slot(topology, {&cpu, 1}, cpu_slots.cells);
}

}  // namespace

CpuSlots cut_into_slots(const Topology& topology, const CpuSet& cpus, const TaskDemand& demand) {
  const std::vector<Threads> cores = usable_cores(topology, cpus, demand.threads_per_core);
  if (cores.empty()) throw Error("none of the step's CPUs is online");
  std::size_t threads = 0;
  std::size_t smallest_core = SIZE_MAX;
  for (const Threads& core : cores) {
    threads += core.size();
    smallest_core = std::min(smallest_core, core.size());
  }

  CpuSlots cpu_slots;
  std::size_t cores_per_task = cores.size() / demand.tasks;
  if (demand.threads_per_task != 0) cores_per_task = divide_up(demand.threads_per_task, smallest_core);
  if (cores_per_task > 0 && cores_per_task * demand.tasks <= cores.size()) {
    cpu_slots.slots_per_task = static_cast<unsigned>(cores_per_task);
    for (const Threads& core : cores) add_slot(topology, core, cpu_slots.cells);
    return cpu_slots;
  }

  std::size_t threads_per_task = threads / demand.tasks;
  if (demand.threads_per_task != 0) threads_per_task = demand.threads_per_task;
  threads_per_task = std::clamp<std::size_t>(threads_per_task, 1, threads);
  cpu_slots.slots_per_task = static_cast<unsigned>(threads_per_task);
  cpu_slots.tasks_per_slot = divide_up(threads_per_task * demand.tasks, threads);
  add_thread_slots(topology, cores, cpu_slots);
  return cpu_slots;
}

}  // namespace pinfold
