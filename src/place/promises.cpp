#include "place/promises.h"

#include <algorithm>

namespace pinfold {

Promises::Promises(std::vector<unsigned> slots_of_cells, unsigned promised)
    : free_(std::move(slots_of_cells)) {
  hold(area_of(CellSet::first(static_cast<unsigned>(free_.size()))), promised);
}

Promises::Area Promises::area_of(const CellSet& cells) {
  std::vector<unsigned> cell_list;
  for (const unsigned cell : cells) cell_list.push_back(cell);
  const auto [known, is_new] = areas_.try_emplace(cell_list, holdings_.size());
  if (is_new) holdings_.push_back({cells, std::move(cell_list), std::vector<unsigned>(free_.size())});
  return known->second;
}

unsigned Promises::narrow_some(Area wide, Area narrow, unsigned slots) {
  if (wide == narrow) return slots;
  release(wide, slots, narrow);
  const unsigned narrowed = hold(narrow, slots);
  hold(wide, slots - narrowed);
  return narrowed;
}

bool Promises::narrow_all(Area wide, Area narrow, unsigned slots) {
  if (refused_.contains({wide, narrow, slots})) return false;
  const unsigned narrowed = narrow_some(wide, narrow, slots);
  if (narrowed == slots) return true;
  release(narrow, narrowed, narrow);
  hold(wide, narrowed);
  refused_.insert({wide, narrow, slots});
  return false;
}

void Promises::release(Area area, unsigned slots, Area first_in) {
  std::vector<unsigned>& held = holdings_[area].held;
  for (const Area where : {first_in, area}) {
    for (const unsigned cell : holdings_[where].cell_list) {
      if (slots == 0) return;
      const unsigned released = std::min(slots, held[cell]);
      held[cell] -= released;
      free_[cell] += released;
      slots -= released;
    }
  }
}

// Returns how many of the slots it could find.
unsigned Promises::hold(Area area, unsigned slots) {
  Holding& holding = holdings_[area];
  unsigned missing = slots;
  for (const unsigned cell : holding.cell_list) {
    if (missing == 0) break;
    const unsigned taken = std::min(missing, free_[cell]);
    holding.held[cell] += taken;
    free_[cell] -= taken;
    missing -= taken;
  }
  while (missing > 0) {
    const unsigned found = make_room_and_hold(area, missing);
    if (found == 0) break;
    missing -= found;
  }
  return slots - missing;
}

// The area's own cells are full, so other promises move along one path that ends in a cell with free slots.
unsigned Promises::make_room_and_hold(Area area, unsigned slots) {
  std::vector<std::optional<Hop>> hops(free_.size());
  const std::optional<unsigned> end = find_free_cell(area, hops);
  if (!end) return 0;

  unsigned moved = std::min(slots, free_[*end]);
  for (unsigned cell = *end; hops[cell]; cell = hops[cell]->from) {
    moved = std::min(moved, holdings_[hops[cell]->area].held[hops[cell]->from]);
  }
  free_[*end] -= moved;
  unsigned cell = *end;
  for (; hops[cell]; cell = hops[cell]->from) {
    std::vector<unsigned>& held = holdings_[hops[cell]->area].held;
    held[cell] += moved;
    held[hops[cell]->from] -= moved;
  }
  holdings_[area].held[cell] += moved;
  return moved;
}

// A search by breadth. It leaves in `hops` how it came to each cell outside the area.
std::optional<unsigned> Promises::find_free_cell(Area area, std::vector<std::optional<Hop>>& hops) const {
  std::vector<unsigned> queue = holdings_[area].cell_list;
  std::vector<bool> seen(free_.size());
  for (const unsigned cell : queue) seen[cell] = true;
  for (std::size_t at = 0; at < queue.size(); ++at) {
    const unsigned from = queue[at];
    for (Area holder = 0; holder < holdings_.size(); ++holder) {
      if (holdings_[holder].held[from] == 0) continue;
      for (const unsigned to : holdings_[holder].cell_list) {
        if (seen[to]) continue;
        seen[to] = true;
        hops[to] = Hop{holder, from};
        if (free_[to] > 0) return to;
        queue.push_back(to);
      }
    }
  }
  return std::nullopt;
}

}  // namespace pinfold
