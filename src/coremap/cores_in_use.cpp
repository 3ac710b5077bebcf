#include "coremap/cores_in_use.h"

#include <algorithm>

namespace pinfold {
namespace {

// A job that has every core has the same CPUs under any map, so it keeps slurmctld's numbers. slurmctld runs
// another job beside it only by giving both the same abstract cores, so neither has to avoid the other.
bool either_has_every_core(const JobCores& job, const CoreRequest& request) {
  const bool asks_for_all = request.unreserved.within(request.cores);
  if (!asks_for_all && job.pairs.size() < request.unreserved.size()) return false;
  const CoreSet cores = abstract_cores(job.pairs);
  const bool has_all = is_identity(job.pairs) && request.unreserved.within(cores);
  return (asks_for_all || has_all) && cores.meets(request.cores);
}

}  // namespace

CoresInUse::CoresInUse(std::span<const JobCores> jobs, const CoreRequest& request) : request_(request) {
  for (const JobCores& job : jobs) {
    if (either_has_every_core(job, request)) continue;
    for (const auto& [abstract, real] : job.pairs) {
      used_.add(real);
      if (abstract_on_.try_emplace(real, abstract).first->second != abstract) disputed_.add(real);
    }
  }
  for (const auto& [real, abstract] : abstract_on_) {
    const bool can_be_joined = !disputed_.has(real) && (real == abstract || request.usable.has(real));
    if (can_be_joined && request.cores.has(abstract)) shared_.emplace(abstract, real);
  }
}

CoreSet CoresInUse::shared() const {
  CoreSet cores;
  for (const auto& [abstract, real] : shared_) cores.add(abstract);
  return cores;
}

bool CoresInUse::clashes_with(const CorePairs& pairs) const {
  return std::ranges::any_of(pairs, [&](const CorePair& pair) {
    return disputed_.has(pair.real) || (used_.has(pair.real) && abstract_on_.at(pair.real) != pair.abstract);
  });
}

bool CoresInUse::is_split_by(const CorePairs& pairs) const {
  return std::ranges::any_of(
      pairs, [&](const CorePair& pair) { return shared_.contains(pair.abstract) && !used_.has(pair.real); });
}

// The job that was moved onto this core has left its own core free, unless a third job was moved there, and
// so on. This follows that chain to its end. Two chains never end on the same core.
Core CoresInUse::left_for(Core abstract) const {
  Core core = abstract;
  for (std::size_t moves = 0; used_.has(core) && moves < abstract_on_.size(); ++moves)
    core = abstract_on_.at(core);
  return core;
}

std::optional<CorePairs> CoresInUse::complete(const CoreSet& cores, const CorePairs& wishes,
                                              const CoreSet& spares) const {
  std::map<Core, Core> real_of = shared_;
  CoreSet taken = used_;
  const auto offer = [&](Core abstract, Core real) {
    const bool exists = real == abstract || request_.usable.has(real);
    if (exists && !taken.has(real) && real_of.try_emplace(abstract, real).second) taken.add(real);
  };
  for (const auto& [abstract, real] : wishes) {
    if (cores.has(abstract) && spares.has(abstract) && spares.has(real)) offer(abstract, real);
  }
  for (const Core core : cores) offer(core, core);
  for (const Core core : cores) offer(core, left_for(core));

  CorePairs pairs;
  for (const Core core : cores) {
    if (!real_of.contains(core)) {
      for (const Core spare : spares) offer(core, spare);
    }
    if (!real_of.contains(core)) return std::nullopt;
    pairs.push_back({core, real_of[core]});
  }
  return pairs;
}

}  // namespace pinfold
