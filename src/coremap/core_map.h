// Which real core stands behind each of Slurm's abstract cores. Real core N has the CPUs that task/cgroup
// would give to abstract core N.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/machine.h"

namespace pinfold {

struct CorePair {
  Core abstract;
  Core real;

  bool operator==(const CorePair&) const = default;
};

// The pairs of one job, sorted by abstract core.
using CorePairs = std::vector<CorePair>;

CorePairs identity_pairs(const CoreSet& cores);
// Cores that are in both sets stand for themselves, and the others are paired in order. Throws Error where
// there are too few real ones.
CorePairs pairs_between(const CoreSet& abstract, const CoreSet& real);
CoreSet abstract_cores(const CorePairs& pairs);
CoreSet real_cores(const CorePairs& pairs);
// The real cores behind these. One that the pairs lack stands for itself.
Core real_core(const CorePairs& pairs, Core abstract);
CoreSet real_cores(const CorePairs& pairs, const CoreSet& abstract);
bool is_identity(const CorePairs& pairs);

// Runs such as "0-3>8,4>0", where 8 is the real core of abstract core 0. "-" for none.
std::string pairs_text(const CorePairs& pairs);
// Throws Error.
CorePairs parse_pairs(std::string_view text);

// Moves task/affinity's masks for the cores of a `step` from where `shown` has those cores to where `real`
// has them. It goes thread by thread, so each task keeps its number of CPUs, and tasks that were apart stay
// apart. CPUs outside the step are dropped, and a mask with none left gets all of the step's.
std::vector<CpuSet> translate_masks(const Machine& machine, std::span<const CpuSet> masks,
                                    const CoreSet& step, const CorePairs& shown, const CorePairs& real);

}  // namespace pinfold
