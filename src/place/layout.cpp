#include "place/layout.h"

#include <array>
#include <climits>
#include <map>

#include "place/classes.h"
#include "place/ledger.h"

namespace pinfold {
namespace {

// From the inside out. kNode is the whole node.
enum Level : unsigned { kCache, kNumaNode, kSocket, kNode };
constexpr std::array kInnerLevels{kCache, kNumaNode, kSocket};

// How far a cell is from a task's devices: the level that they share, then the NUMA distance.
using Distance = std::pair<Level, unsigned>;

// The node as the tasks with one Reach see it.
struct View {
  std::array<std::optional<Ledger::Area>, kNode> near;  // at each level, if the step has cells there
  std::vector<Distance> distances;                      // of each cell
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

// How many a task has in each cell.
using SlotCounts = std::map<unsigned, unsigned>;

struct Task {
  const View* view = nullptr;
  Ledger::Area area = Ledger::kAnywhere;
  Level nearness = kNode;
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

unsigned numa_distance(const Topology& topology, const Cell& cell, const CpuSet& target) {
  unsigned least = UINT_MAX;
  for (const NumaNode& node : topology.numa_nodes) {
    if (cell.numa_node < node.distances.size() && node.cpus.meets(target))
      least = std::min(least, node.distances[cell.numa_node]);
  }
  return least;
}

class Layout {
 public:
  Layout(const Topology& topology, const CpuSlots& cpu_slots, std::span<const Reach> reaches)
      : cpu_slots_(cpu_slots),
        size_(cpu_slots.slots_per_task),
        free_(count_slots(cpu_slots)),
        ledger_(free_, size_ * static_cast<unsigned>(reaches.size())) {
    find_domains();
    const Classes<Reach> classes(reaches);
    for (const Reach* reach : classes.examples) views_.push_back(view_from(topology, *reach));
    for (const std::size_t at : classes.of)
      tasks_.push_back({.view = &views_[at], .missing = size_, .slots = {}});
  }

  std::vector<CpuSet> run() {
    for (const Level level : kInnerLevels) bring_near(level);
    // The nearest tasks have the least choice, so they choose first.
    for (const Level nearness : {kCache, kNumaNode, kSocket, kNode}) {
      std::vector<Task*> group;
      for (Task& task : tasks_) {
        if (task.nearness == nearness) group.push_back(&task);
      }
      keep_together(group);
      // A task that spans several cells starts with those beside its devices, before another takes them.
      for (const Level farthest : {kCache, kNumaNode, kNode}) {
        for (Task* task : group) fill(*task, farthest);
      }
    }
    put_in_rank_order();
    return deal_slots();
  }

 private:
  void find_domains() {
    domains_of_cells_.resize(cpu_slots_.cells.size());
    for (const Level level : kInnerLevels) {
      std::map<std::pair<std::size_t, std::size_t>, std::size_t> known;
      for (unsigned at = 0; at < cpu_slots_.cells.size(); ++at) {
        const Cell& cell = cpu_slots_.cells[at];
        const std::array<std::size_t, kNode> names{at, cell.numa_node, 0};
        const auto [entry, is_new] = known.try_emplace({cell.package, names.at(level)}, known.size());
        if (is_new) domains_.at(level).emplace_back();
        Domain& domain = domains_.at(level)[entry->second];
        domain.cells.add(at);
        domain.cell_list.push_back(at);
        domain.slots += free_[at];
        domains_of_cells_[at].at(level) = entry->second;
      }
    }
  }

  View view_from(const Topology& topology, const Reach& reach) {
    View view;
    const std::array targets{&reach.cache, &reach.numa_node, &reach.package};
    std::array<CellSet, kNode> near;
    for (unsigned at = 0; at < cpu_slots_.cells.size(); ++at) {
      const Cell& cell = cpu_slots_.cells[at];
      Level shared = kNode;
      for (const Level level : kInnerLevels) {
        if (!cell.cpus.within(*targets.at(level))) continue;
        near.at(level).add(at);
        shared = std::min(shared, level);
      }
      view.distances.emplace_back(shared, numa_distance(topology, cell, reach.numa_node));
    }
    for (const Level level : kInnerLevels) {
      if (!near.at(level).empty()) view.near.at(level) = ledger_.area_of(near.at(level));
    }
    return view;
  }

  // Promises this level to each task that has no better one, while all promises can be kept.
  void bring_near(Level level) {
    std::vector<Task*> waiting;
    for (Task& task : tasks_) {
      if (task.nearness == kNode && task.view->near.at(level)) waiting.push_back(&task);
    }
    // A task with several GPUs has more to choose from, and can wait.
    std::ranges::stable_sort(
        waiting, {}, [&](const Task* task) { return ledger_.cells_of(*task->view->near.at(level)).size(); });
    for (Task* task : waiting) {
      if (narrow(*task, *task->view->near.at(level))) task->nearness = level;
    }
  }

  bool narrow(Task& task, Ledger::Area area) {
    if (!ledger_.narrow_all(task.area, area, size_)) return false;
    task.area = area;
    return true;
  }

  void keep_together(std::vector<Task*> tasks) {
    for (const Level level : kInnerLevels)
      std::erase_if(tasks, [&](Task* task) { return keep_in_one(level, *task); });
  }

  // Tries the nearest domains first and, of those, the one whose socket, NUMA node and cache are emptiest.
  bool keep_in_one(Level level, Task& task) {
    std::vector<std::tuple<Distance, std::array<double, kNode>, const Domain*>> candidates;
    for (const Domain& domain : domains_.at(level)) {
      if (domain.promised + size_ > domain.slots || !domain.cells.meets(ledger_.cells_of(task.area)))
        continue;
      candidates.emplace_back(distance(task, domain), loads(level, domain), &domain);
    }
    while (!candidates.empty()) {
      const auto best = std::ranges::min_element(candidates);
      const Domain& domain = *std::get<const Domain*>(*best);
      if (narrow(task, ledger_.area_of(domain.cells & ledger_.cells_of(task.area)))) {
        for (unsigned outer = level; outer < kNode; ++outer)
          around(domain.cell_list.front(), outer).promised += size_;
        if (level == kCache) take(task, domain.cell_list.front(), size_);
        return true;
      }
      candidates.erase(best);
    }
    return false;
  }

  Domain& around(unsigned cell, unsigned level) {
    return domains_.at(level)[domains_of_cells_[cell].at(level)];
  }

  static Distance distance(const Task& task, const Domain& domain) {
    Distance least = task.view->distances[domain.cell_list.front()];
    for (const unsigned cell : domain.cell_list) least = std::min(least, task.view->distances[cell]);
    return least;
  }

  // How full the domain's socket is, then its NUMA node, then its cache.
  std::array<double, kNode> loads(Level level, const Domain& domain) {
    std::array<double, kNode> shares{};
    for (unsigned outer = level; outer < kNode; ++outer) {
      const Domain& holder = around(domain.cell_list.front(), outer);
      shares.at(kSocket - outer) = static_cast<double>(holder.promised) / holder.slots;
    }
    return shares;
  }

  // Takes the task's missing slots cell by cell, from those that share at least this level with its devices.
  void fill(Task& task, Level farthest) {
    if (task.missing == 0) return;
    std::vector<unsigned> open;
    for (const unsigned cell : ledger_.cells_of(task.area)) {
      if (free_[cell] > 0 && task.view->distances[cell].first <= farthest) open.push_back(cell);
    }
    while (task.missing > 0 && !open.empty()) {
      const std::vector<NumaRoom> rooms = numa_rooms(task, open);
      const auto best = std::ranges::min_element(
          open, {}, [&](unsigned cell) { return cost_of_taking(task, cell, rooms); });
      const unsigned cell = *best;
      open.erase(best);
      const Ledger::Area only_there = ledger_.area_of(around(cell, kCache).cells);
      take(task, cell, ledger_.narrow_some(task.area, only_there, std::min(task.missing, free_[cell])));
    }
  }

  // The least is the smallest room that is enough or, where none is, the largest.
  static std::pair<bool, unsigned> best_fit_key(unsigned room, unsigned wanted) {
    if (room >= wanted) return {false, room - wanted};
    return {true, wanted - room};
  }

  using Cost = std::tuple<Distance, bool, std::pair<bool, unsigned>, std::pair<bool, unsigned>>;

  // The nearest cell is best. Then one on a NUMA node that the task has already, and then the best fit.
  Cost cost_of_taking(const Task& task, unsigned cell, const std::vector<NumaRoom>& rooms) const {
    const NumaRoom& room = rooms[domains_of_cells_[cell][kNumaNode]];
    return {task.view->distances[cell], room.is_new, best_fit_key(room.slots, task.missing),
            best_fit_key(free_[cell], task.missing)};
  }

  std::vector<NumaRoom> numa_rooms(const Task& task, const std::vector<unsigned>& open) const {
    std::vector<NumaRoom> rooms(domains_[kNumaNode].size());
    for (const unsigned cell : open) rooms[domains_of_cells_[cell][kNumaNode]].slots += free_[cell];
    for (const auto& [cell, count] : task.slots) rooms[domains_of_cells_[cell][kNumaNode]].is_new = false;
    return rooms;
  }

  void take(Task& task, unsigned cell, unsigned slots) {
    if (slots == 0) return;
    task.slots[cell] += slots;
    task.missing -= slots;
    free_[cell] -= slots;
  }

  // Tasks with the same view can swap slots freely. Neighbouring ranks talk most, so they get neighbouring
  // ones.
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
  Ledger ledger_;
  std::array<std::vector<Domain>, kNode> domains_;                // of each level
  std::vector<std::array<std::size_t, kNode>> domains_of_cells_;  // for each cell, its domain at each level
  std::vector<View> views_;
  std::vector<Task> tasks_;
};

}  // namespace

std::vector<CpuSet> lay_out(const Topology& topology, const CpuSlots& cpu_slots,
                            std::span<const Reach> reaches) {
  return Layout(topology, cpu_slots, reaches).run();
}

}  // namespace pinfold
