// Keeps track of promises to tasks, such as "six slots, somewhere in these cells", and of one way to keep
// them all. A promise is narrowed to fewer cells only if all promises can still be kept afterwards. That is a
// flow problem, which is solved by augmenting paths.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "place/cells.h"

namespace pinfold {

class Promises {
 public:
  // A set of cells in which slots are promised.
  using Area = std::size_t;
  static constexpr Area kAnywhere = 0;

  // Starts with `promised` slots anywhere. The cells must have as many.
  Promises(std::vector<unsigned> slots_of_cells, unsigned promised);

  Area area_of(const CellSet& cells);
  const CellSet& cells_of(Area area) const { return holdings_[area].cells; }

  // Narrows as many as it can of `slots` that are promised in `wide` to `narrow`, a part of it.
  unsigned narrow_some(Area wide, Area narrow, unsigned slots);
  // The same for all of them or none.
  bool narrow_all(Area wide, Area narrow, unsigned slots);

 private:
  struct Holding {
    CellSet cells;
    std::vector<unsigned> cell_list;  // the same
    std::vector<unsigned> held;       // for each cell of the node, the slots there that keep these promises
  };
  // On a path to a free slot: `area` gives up a slot in cell `from`, for one in the cell that this leads to.
  struct Hop {
    Area area;
    unsigned from;
  };

  void release(Area area, unsigned slots, Area first_in);
  unsigned hold(Area area, unsigned slots);
  unsigned make_room_and_hold(Area area, unsigned slots);
  std::optional<unsigned> find_free_cell(Area area, std::vector<std::optional<Hop>>& hops) const;

  std::vector<unsigned> free_;  // slots in each cell
  std::vector<Holding> holdings_;
  std::map<std::vector<unsigned>, Area> areas_;  // by their cells
  // Promises only get narrower, so what has failed once will fail again.
  std::set<std::tuple<Area, Area, unsigned>> refused_;
};

}  // namespace pinfold
