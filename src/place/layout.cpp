#include "place/layout.h"

#include <array>
#include <climits>
#include <map>

#include "place/classes.h"
#include "place/promises.h"

namespace pinfold {
namespace {

// A value for each of kLocalLevels.
template <typename Value>
struct ByLevel {
  std::array<Value, kLocalLevels.size()> values{};

  Value& operator[](Nearness level) { return values[number(level)]; }
  const Value& operator[](Nearness level) const { return values[number(level)]; }
};

std::span<const Nearness> levels_from(Nearness level) {
  return std::span(kLocalLevels).subspan(number(level));
}

// How far a cell is from a task's devices: the level that they share, then the NUMA distance.
using Distance = std::pair<Nearness, unsigned>;

// The node as the tasks with one Reach see it.
struct View {
  ByLevel<std::optional<Promises::Area>> near;  // at each level, if the step has cells there
  std::vector<Distance> distances;              // of each cell
};

// The cells of one cache, NUMA node or socket.
struct Domain {
  CellSet cells;
  std::vector<unsigned> cell_list;
  unsigned slots = 0;
  unsigned promised = 0;  // to tasks that are kept inside it
};

// One NUMA node, as a task that is being filled sees it.
struct NumaRoom {
  unsigned slots = 0;  // that it could still take there
  bool is_new = true;  // it has none there yet
};

// How full a socket is, then a NUMA node in it, and then a cache in that.
using Loads = std::array<double, kLocalLevels.size()>;

// How many slots a task has in each cell.
using SlotCounts = std::map<unsigned, unsigned>;

struct Task {
  const View* view = nullptr;
  Promises::Area area = Promises::kAnywhere;
  Nearness nearness = Nearness::remote;
  unsigned missing = 0;  // slots that are not yet in a certain cell
  SlotCounts slots;
};

// The first cell and the last. A task that goes on into the next cell comes after those that do not.
std::pair<unsigned, unsigned> position(const SlotCounts& slots) {
  return {slots.begin()->first, slots.rbegin()->first};
}

std::vector<unsigned> count_slots(const CpuSlots& cpu_slots) {
  std::vector<unsigned> counts;
  counts.reserve(cpu_slots.cells.size());
  for (const Cell& cell : cpu_slots.cells)
    counts.push_back(static_cast<unsigned>(cell.slots.size()) * cpu_slots.tasks_per_slot);
  return counts;
}

// From the nearest of the NUMA nodes that have a CPU of `target`.
unsigned distance_to_cell(const Topology& topology, const CpuSet& target, const Cell& cell) {
  unsigned least = UINT_MAX;
  for (std::size_t from = 0; from < topology.numa_nodes.size(); ++from) {
    const unsigned distance = topology.numa_distance(from, cell.numa_node);
    if (distance < least && topology.numa_nodes[from].cpus.meets(target)) least = distance;
  }
  return least;
}

class Layout {
 public:
  Layout(const Topology& topology, const CpuSlots& cpu_slots, std::span<const Reach> reaches)
      : cpu_slots_(cpu_slots),
        size_(cpu_slots.slots_per_task),
        free_(count_slots(cpu_slots)),
        promises_(free_, size_ * static_cast<unsigned>(reaches.size())) {
    find_domains();
    const Classes<Reach> classes(reaches);
    for (const Reach* reach : classes.examples) views_.push_back(view_from(topology, *reach));
    for (const std::size_t at : classes.of)
      tasks_.push_back({.view = &views_[at], .missing = size_, .slots = {}});
  }

  std::vector<CpuSet> run() {
    for (const Nearness level : kLocalLevels) bring_near(level);
    // The nearest tasks have the least choice, so they choose first.
    for (const Nearness nearness :
         {Nearness::cache, Nearness::numa_node, Nearness::socket, Nearness::remote}) {
      std::vector<Task*> group;
      for (Task& task : tasks_) {
        if (task.nearness == nearness) group.push_back(&task);
      }
      keep_together(group);
      // A task that spans several cells starts with those beside its devices, before another takes them.
      for (const Nearness farthest : {Nearness::cache, Nearness::numa_node, Nearness::remote}) {
        for (Task* task : group) fill(*task, farthest);
      }
    }
    put_in_rank_order();
    return deal_slots();
  }

 private:
  void find_domains() {
    domains_of_cells_.resize(cpu_slots_.cells.size());
    for (const Nearness level : kLocalLevels) {
      std::map<std::pair<std::size_t, std::size_t>, std::size_t> known;
      for (unsigned at = 0; at < cpu_slots_.cells.size(); ++at) {
        const Cell& cell = cpu_slots_.cells[at];
        const ByLevel<std::size_t> names{{at, cell.numa_node, 0}};
        const auto [entry, is_new] = known.try_emplace({cell.package, names[level]}, known.size());
        if (is_new) domains_[level].emplace_back();
        Domain& domain = domains_[level][entry->second];
        domain.cells.add(at);
        domain.cell_list.push_back(at);
        domain.slots += free_[at];
        domains_of_cells_[at][level] = entry->second;
      }
    }
  }

  View view_from(const Topology& topology, const Reach& reach) {
    View view;
    ByLevel<CellSet> near;
    for (unsigned at = 0; at < cpu_slots_.cells.size(); ++at) {
      const Cell& cell = cpu_slots_.cells[at];
      const Nearness shared = reach.level_with_all(cell.cpus);
      for (const Nearness level : kLocalLevels) {
        if (level >= shared) near[level].add(at);
      }
      view.distances.emplace_back(shared, distance_to_cell(topology, reach.numa_node, cell));
    }
    for (const Nearness level : kLocalLevels) {
      if (!near[level].empty()) view.near[level] = promises_.area_of(near[level]);
    }
    return view;
  }

  // Promises this level to each task that has no nearer one, as long as all promises can still be kept.
  void bring_near(Nearness level) {
    std::vector<Task*> waiting;
    for (Task& task : tasks_) {
      if (task.nearness == Nearness::remote && task.view->near[level]) waiting.push_back(&task);
    }
    // A task with several GPUs has more to choose from, and can wait.
    std::ranges::stable_sort(
        waiting, {}, [&](const Task* task) { return promises_.cells_of(*task->view->near[level]).size(); });
    for (Task* task : waiting) {
      if (narrow(*task, *task->view->near[level])) task->nearness = level;
    }
  }

  bool narrow(Task& task, Promises::Area area) {
    if (!promises_.narrow_all(task.area, area, size_)) return false;
    task.area = area;
    return true;
  }

  void keep_together(std::vector<Task*> tasks) {
    for (const Nearness level : kLocalLevels)
      std::erase_if(tasks, [&](Task* task) { return keep_in_one(level, *task); });
  }

  // Tries the nearest domains first and, of those, the one whose socket, NUMA node and cache are emptiest.
  bool keep_in_one(Nearness level, Task& task) {
    std::vector<std::tuple<Distance, Loads, const Domain*>> candidates;
    for (const Domain& domain : domains_[level]) {
      if (domain.promised + size_ > domain.slots || !domain.cells.meets(promises_.cells_of(task.area)))
        continue;
      candidates.emplace_back(distance(task, domain), loads(level, domain), &domain);
    }
    while (!candidates.empty()) {
      const auto best = std::ranges::min_element(candidates);
      const Domain& domain = *std::get<const Domain*>(*best);
      if (narrow(task, promises_.area_of(domain.cells & promises_.cells_of(task.area)))) {
        for (const Nearness outer : levels_from(level))
          around(domain.cell_list.front(), outer).promised += size_;
        if (level == Nearness::cache) take(task, domain.cell_list.front(), size_);
        return true;
      }
      candidates.erase(best);
    }
    return false;
  }

  Domain& around(unsigned cell, Nearness level) { return domains_[level][domains_of_cells_[cell][level]]; }

  static Distance distance(const Task& task, const Domain& domain) {
    Distance least = task.view->distances[domain.cell_list.front()];
    for (const unsigned cell : domain.cell_list) least = std::min(least, task.view->distances[cell]);
    return least;
  }

  Loads loads(Nearness level, const Domain& domain) {
    Loads shares{};
    for (const Nearness outer : levels_from(level)) {
      const Domain& holder = around(domain.cell_list.front(), outer);
      shares.at(number(Nearness::socket) - number(outer)) =
          static_cast<double>(holder.promised) / holder.slots;
    }
    return shares;
  }

  // Takes the task's missing slots cell by cell, from those that share at least this level with its devices.
  void fill(Task& task, Nearness farthest) {
    if (task.missing == 0) return;
    std::vector<unsigned> open;
    for (const unsigned cell : promises_.cells_of(task.area)) {
      if (free_[cell] > 0 && task.view->distances[cell].first <= farthest) open.push_back(cell);
    }
    while (task.missing > 0 && !open.empty()) {
      const std::vector<NumaRoom> rooms = numa_rooms(task, open);
      const auto best = std::ranges::min_element(
          open, {}, [&](unsigned cell) { return cost_of_taking(task, cell, rooms); });
      const unsigned cell = *best;
      open.erase(best);
      const Promises::Area only_there = promises_.area_of(around(cell, Nearness::cache).cells);
      take(task, cell, promises_.narrow_some(task.area, only_there, std::min(task.missing, free_[cell])));
    }
  }

  // Sorts the smallest room that is large enough first. Where none is large enough, the largest comes first.
  static std::pair<bool, unsigned> best_fit_key(unsigned room, unsigned wanted) {
    if (room >= wanted) return {false, room - wanted};
    return {true, wanted - room};
  }

  using Cost = std::tuple<Distance, bool, std::pair<bool, unsigned>, std::pair<bool, unsigned>>;

  // The nearest cell is best. Then one on a NUMA node that the task has already, and then the best fit.
  Cost cost_of_taking(const Task& task, unsigned cell, const std::vector<NumaRoom>& rooms) const {
    const NumaRoom& room = rooms[domains_of_cells_[cell][Nearness::numa_node]];
    return {task.view->distances[cell], room.is_new, best_fit_key(room.slots, task.missing),
            best_fit_key(free_[cell], task.missing)};
  }

  std::vector<NumaRoom> numa_rooms(const Task& task, const std::vector<unsigned>& open) const {
    std::vector<NumaRoom> rooms(domains_[Nearness::numa_node].size());
    for (const unsigned cell : open) rooms[domains_of_cells_[cell][Nearness::numa_node]].slots += free_[cell];
    for (const auto& [cell, count] : task.slots)
      rooms[domains_of_cells_[cell][Nearness::numa_node]].is_new = false;
    return rooms;
  }

  void take(Task& task, unsigned cell, unsigned slots) {
    if (slots == 0) return;
    task.slots[cell] += slots;
    task.missing -= slots;
    free_[cell] -= slots;
  }

  // Tasks with the same view can swap slots freely. Neighbouring ranks talk most, so they get neighbouring
  // slots.
  void put_in_rank_order() {
    std::map<const View*, std::vector<SlotCounts>> slots_by_view;
    for (Task& task : tasks_) slots_by_view[task.view].push_back(std::move(task.slots));
    for (auto& [view, slots] : slots_by_view) std::ranges::stable_sort(slots, {}, position);
    std::map<const View*, std::size_t> dealt;
    for (Task& task : tasks_) task.slots = std::move(slots_by_view[task.view][dealt[task.view]++]);
  }

  std::vector<CpuSet> deal_slots() const {
    std::vector<CpuSet> masks(tasks_.size());
    std::vector<std::size_t> dealt(cpu_slots_.cells.size());
    for (std::size_t at = 0; at < tasks_.size(); ++at) {
      for (const auto& [cell, count] : tasks_[at].slots) {
        const std::vector<CpuSet>& slots = cpu_slots_.cells[cell].slots;
        for (unsigned slot = 0; slot < count; ++slot) masks[at] |= slots[dealt[cell]++ % slots.size()];
      }
    }
    return masks;
  }

  const CpuSlots& cpu_slots_;
  const unsigned size_;         // slots for each task
  std::vector<unsigned> free_;  // slots in each cell that no task has taken
  Promises promises_;
  ByLevel<std::vector<Domain>> domains_;                // of each level
  std::vector<ByLevel<std::size_t>> domains_of_cells_;  // for each cell, its domain at each level
  std::vector<View> views_;
  std::vector<Task> tasks_;
};

}  // namespace

std::vector<CpuSet> lay_out(const Topology& topology, const CpuSlots& cpu_slots,
                            std::span<const Reach> reaches) {
  return Layout(topology, cpu_slots, reaches).run();
}

}  // namespace pinfold
