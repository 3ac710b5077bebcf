// If each row of a cycle passes a task to the next, all totals stay the same. A deal is the best one when no
// such cycle gains anything.
#include "place/transport.h"

#include <algorithm>
#include <limits>
#include <optional>

namespace pinfold {
namespace {

struct Move {
  std::size_t from, to;  // rows
  std::size_t tasks;     // the column
};

// `gain` is the best that a chain of moves into each row is known to gain, and `arrival` that chain's last
// move. This tries one more move on each chain, and returns a row whose gain rose.
std::optional<std::size_t> relax(const Table& worth, const Table& held, std::vector<long>& gain,
                                 std::vector<std::optional<Move>>& arrival) {
  std::optional<std::size_t> risen;
  for (std::size_t from = 0; from < held.size(); ++from) {
    for (std::size_t tasks = 0; tasks < held[from].size(); ++tasks) {
      for (std::size_t to = 0; held[from][tasks] > 0 && to < held.size(); ++to) {
        const long reached = gain[from] + worth[to][tasks] - worth[from][tasks];
        if (reached <= gain[to]) continue;
        gain[to] = reached;
        arrival[to] = Move{from, to, tasks};
        risen = to;
      }
    }
  }
  return risen;
}

// Bellman-Ford, stopped as soon as the best arrivals form a loop.
std::vector<Move> gaining_cycle(const Table& worth, const Table& held) {
  std::vector<long> gain(held.size());
  std::vector<std::optional<Move>> arrival(held.size());
  while (const auto risen = relax(worth, held, gain, arrival)) {
    std::size_t at = *risen;
    std::size_t steps = 0;
    for (; steps < held.size() && arrival[at]; ++steps) at = arrival[at]->from;
    if (steps < held.size()) continue;
    std::vector<Move> cycle{*arrival[at]};
    while (cycle.back().from != at) cycle.push_back(*arrival[cycle.back().from]);
    return cycle;
  }
  return {};
}

}  // namespace

bool improve_deal(const Table& worth, Table& held) {
  for (bool improved = false;; improved = true) {
    const std::vector<Move> cycle = gaining_cycle(worth, held);
    if (cycle.empty()) return improved;
    long count = std::numeric_limits<long>::max();
    for (const Move& move : cycle) count = std::min(count, held[move.from][move.tasks]);
    for (const Move& move : cycle) {
      held[move.from][move.tasks] -= count;
      held[move.to][move.tasks] += count;
    }
  }
}

}  // namespace pinfold
