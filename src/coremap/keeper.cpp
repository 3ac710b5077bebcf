#include "coremap/keeper.h"

#include <algorithm>
#include <utility>

namespace pinfold {
namespace {

constexpr int kAttempts = 40;
constexpr int kStrictAttempts = 5;

// Two holders may not have one real core under different abstract ones. With `must_agree`, nor the reverse.
bool clash(const CorePairs& ours, const CorePairs& theirs, bool must_agree) {
  return std::ranges::any_of(ours, [&](const CorePair& our) {
    return std::ranges::any_of(theirs, [&](const CorePair& their) {
      if (our.real == their.real) return our.abstract != their.abstract;
      return must_agree && our.abstract == their.abstract;
    });
  });
}

bool map_has(const CoreMap& map, const CorePairs& pairs) {
  return std::ranges::all_of(pairs,
                             [&](const CorePair& pair) { return map.real(pair.abstract) == pair.real; });
}

// A requeued job keeps its id, so its cores and devices must be the same too.
const CoreClaim* find_claim(const CoreLedger& ledger, const CoreRequest& request) {
  const auto found = std::ranges::find_if(ledger.jobs, [&](const CoreClaim& job) {
    const bool same_devices = job.grants.empty() || job.grants == request.grants;
    return job.job_id == request.job_id && same_devices && abstract_cores(job.pairs) == request.cores;
  });
  return found == ledger.jobs.end() ? nullptr : &*found;
}

// The map, with what is known to be in use.
class CoreTable {
 public:
  // The kernel's word stands over the ledger's, and a running step's over that of one that is starting.
  CoreTable(CoreLedger& ledger, CoreCensus census, std::chrono::seconds now)
      : ledger_(ledger), map_(ledger.map) {
    std::vector<CoreClaim> claims = std::exchange(ledger.jobs, {});
    std::erase_if(claims, [&](const CoreClaim& claim) { return !claim.awaits_step(now); });
    for (const bool running : {false, true}) {
      for (const CoreHolder& holder : census.holders) {
        if (holder.running == running) force(holder.pairs);
      }
    }
    for (const CoreHolder& holder : census.holders) {
      use(holder.pairs);
      if (holder.running || map_has(map_, holder.pairs)) list(holder);
    }
    for (const CoreClaim& claim : claims) {
      if (!map_has(map_, claim.pairs) || real_cores(claim.pairs).meets(contested_)) continue;
      use(claim.pairs);
      list(claim);
    }
    ledger.doubt = std::move(census.doubt);
    if (ledger.doubt.empty()) restore_identity();
  }

  CorePairs place(const CoreRequest& request, bool may_choose) {
    for (const Core core : request.cores) {
      if (contested_.has(map_.real(core))) leave_contested(core, request.cores);
    }
    if (may_choose && request.propose && ledger_.in_effect != CoreChoice::off && ledger_.doubt.empty()) {
      CoreSet loose;
      for (const Core core : request.cores) {
        if (is_free(core)) loose.add(core);
      }
      const CoreSet free = CoreSet::first(map_.size()) - used_;
      for (const CorePair& pair : request.propose(ledger_, loose, free)) {
        if (loose.has(pair.abstract) && free.has(pair.real)) map_.swap_in(pair);
      }
    }
    return map_.pairs(request.cores);
  }

  bool holds_identity_alone() const { return contested_.empty() && is_identity(map_.pairs()); }

 private:
  bool is_free(Core abstract) const { return !used_.has(map_.real(abstract)); }

  void force(const CorePairs& pairs) {
    for (const CorePair& pair : pairs) map_.swap_in(pair);
  }

  void use(const CorePairs& pairs) {
    for (const CorePair& pair : pairs) {
      used_.add(pair.real);
      if (map_.real(pair.abstract) != pair.real) contested_.add(pair.real);
    }
  }

  // Once for a job, however many steps it has.
  void list(const CoreClaim& claim) {
    const auto is_same = [&](const CoreClaim& job) {
      return job.job_id == claim.job_id && job.pairs == claim.pairs;
    };
    if (!claim.pairs.empty() && std::ranges::none_of(ledger_.jobs, is_same)) ledger_.jobs.push_back(claim);
  }

  void restore_identity() {
    for (const Core core : CoreSet::first(map_.size()) - used_) {
      if (is_free(core)) map_.swap_in({core, core});
    }
  }

  // Holders disagree where task/cgroup has started jobs beside moved ones, and while a step has yet to give
  // way. A new job keeps off those cores.
  void leave_contested(Core core, const CoreSet& job) {
    for (const Core real : CoreSet::first(map_.size()) - used_) {
      if (job.has(map_.abstract(real))) continue;
      map_.swap_in({core, real});
      return;
    }
  }

  CoreLedger& ledger_;
  CoreMap& map_;
  CoreSet used_;       // real cores
  CoreSet contested_;  // those of them that a holder has under another abstract core than the map's
};

}  // namespace

// With the setting off, a job between steps must not get its moved cores back, or a roll-back that was
// safe would not stay so.
std::optional<CoreClaim> CoreKeeper::remembered(const CoreRequest& request) {
  const std::optional<CoreLedger> ledger = store_.load();
  if (!ledger || ledger->in_effect == CoreChoice::off || (policy_ && *policy_ != *ledger))
    return std::nullopt;
  const CoreClaim* claim = find_claim(*ledger, request);
  if (claim == nullptr) return std::nullopt;
  return *claim;
}

// Without the lock, the job gets what the map gives it, and nothing is written.
CorePairs CoreKeeper::settle(const CoreRequest* request) {
  CorePairs pairs;
  store_.locked([&](bool has_lock) {
    const bool may_mark = has_lock && policy_ && policy_->in_effect == CoreChoice::off;
    if (may_mark) store_.draft_mark();
    if (policy_ && policy_->in_effect != CoreChoice::off) store_.remove_mark();
    CoreLedger ledger = store_.load().value_or(CoreLedger{{}, CoreMap(cores_)});
    if (policy_) static_cast<CorePolicy&>(ledger) = *policy_;
    CoreTable table(ledger, store_.census(false), store_.now());

    if (const CoreClaim* known = request == nullptr ? nullptr : find_claim(ledger, *request)) {
      pairs = known->pairs;
    } else if (request != nullptr) {
      pairs = table.place(*request, has_lock);
      ledger.jobs.push_back({request->job_id, pairs, request->grants, "", store_.now() + kClaimLifetime});
    }
    const bool marks = may_mark && table.holds_identity_alone();
    if (marks) ledger.jobs.clear();
    if (has_lock) store_.save(ledger);
    if (marks) store_.place_mark();
  });
  return pairs;
}

CorePairs CoreKeeper::claim(const CoreRequest& request) {
  if (const auto known = remembered(request)) return known->pairs;
  return settle(&request);
}

std::optional<CorePairs> CoreKeeper::look_up(const CoreRequest& request) {
  if (store_.has_mark()) return std::nullopt;
  return store_.load().value_or(CoreLedger()).map.pairs(request.cores);
}

// A job that has an abstract core on another real one than we do harms nobody, but leaves the node a core
// short. So that is avoided, and not insisted on.
bool CoreKeeper::passes(const CoreClaim& claim, bool lenient) {
  store_.record(claim);
  if (!is_identity(claim.pairs)) store_.remove_mark();
  const auto runs_there = [&](const CoreHolder& step) { return step.running && step.pairs == claim.pairs; };
  if (std::ranges::any_of(store_.census(true).holders, runs_there)) return true;
  return std::ranges::none_of(store_.census(false).holders, [&](const CoreHolder& step) {
    return clash(claim.pairs, step.pairs, step.is_sibling || !lenient);
  });
}

// From now on the job's processes hold its cores, which are free as soon as those end.
void CoreKeeper::take_up(const CoreClaim& claim) {
  store_.locked([&](bool has_lock) {
    std::optional<CoreLedger> ledger = has_lock ? store_.load() : std::nullopt;
    if (!ledger) return;
    std::erase_if(ledger->jobs, [&](const CoreClaim& job) {
      return job.job_id == claim.job_id && job.pairs == claim.pairs;
    });
    ledger->jobs.push_back(claim);
    store_.save(*ledger);
  });
}

std::optional<CorePairs> CoreKeeper::hold(const CoreRequest& request) {
  CoreClaim claim{request.job_id, identity_pairs(request.cores), request.grants, request.cgroup};
  if (store_.has_mark()) {
    store_.record(claim);
    if (store_.has_mark()) return std::nullopt;
  }
  std::optional<CoreClaim> known = remembered(request);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    claim.pairs = known ? known->pairs : settle(&request);
    if (passes(claim, attempt >= kStrictAttempts)) {
      if (known != claim) take_up(claim);
      return claim.pairs;
    }
    store_.record({request.job_id});
    if (!known) store_.pause();
    known.reset();
  }
  throw Error(
      "cannot give the job cores that no other job has, as other steps hold cores {} under other numbers",
      real_cores(claim.pairs).list());
}

}  // namespace pinfold
