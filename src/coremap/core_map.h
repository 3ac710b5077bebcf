// Which real core stands behind each of Slurm's abstract cores. A real core is numbered as the abstract core
// that has its CPUs under task/cgroup.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"

namespace pinfold {

struct CorePair {
  Core abstract;
  Core real;

  bool operator==(const CorePair&) const = default;
};

// A job's part of the map, in the order of its abstract cores.
using CorePairs = std::vector<CorePair>;

CorePairs identity_pairs(const CoreSet& cores);
CoreSet abstract_cores(const CorePairs& pairs);
CoreSet real_cores(const CorePairs& pairs);
// The real cores behind these. One that the pairs lack stands for itself.
CoreSet real_cores(const CorePairs& pairs, const CoreSet& abstract);
bool is_identity(const CorePairs& pairs);

// Runs such as "0-3>8,4>0", where 8 is the real core of abstract core 0. "-" for none.
std::string pairs_text(const CorePairs& pairs);
// Throws Error.
CorePairs parse_pairs(std::string_view text);

// A permutation, which only swaps can change. Cores beyond its size stand for themselves.
class CoreMap {
 public:
  explicit CoreMap(unsigned size = 0);

  unsigned size() const { return static_cast<unsigned>(real_.size()); }
  Core real(Core abstract) const { return number(abstract) < size() ? real_[number(abstract)] : abstract; }
  Core abstract(Core real) const { return number(real) < size() ? abstract_[number(real)] : real; }
  CorePairs pairs(const CoreSet& abstract) const;
  CorePairs pairs() const { return pairs(CoreSet::first(size())); }

  // The abstract core that had `pair.real` gets the real core that `pair.abstract` had.
  void swap_in(CorePair pair);

  bool operator==(const CoreMap&) const = default;

 private:
  std::vector<Core> real_;
  std::vector<Core> abstract_;
};

}  // namespace pinfold
