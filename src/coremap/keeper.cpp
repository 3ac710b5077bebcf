#include "coremap/keeper.h"

#include <algorithm>

namespace pinfold {
namespace {

constexpr int kAttempts = 40;

// A requeued job may have left a process with other cores in its cgroup.
bool is_same_job(const JobCores& step, const CoreRequest& request) {
  return step.cgroup == request.cgroup && abstract_cores(step.pairs) == request.cores;
}

std::optional<CorePairs> pairs_of_job(std::span<const JobCores> steps, const CoreRequest& request) {
  for (const JobCores& step : steps) {
    if (is_same_job(step, request)) return step.pairs;
  }
  return std::nullopt;
}

// A census has the steps of a job in a row, and the ledger lists the job once.
void list_jobs(CoreCensus census, CoreLedger& ledger) {
  ledger.jobs = std::move(census.steps);
  ledger.jobs.erase(std::unique(ledger.jobs.begin(), ledger.jobs.end()), ledger.jobs.end());
  ledger.doubt = std::move(census.doubt);
}

// One step's attempts to get cores. docs/architecture.md numbers the stages.
class CoreSearch {
 public:
  CoreSearch(CoreStore& store, const CoreRequest& request, const CoreProposer& propose)
      : store_(store), request_(request), propose_(propose) {}

  // Nothing if the step has to give way.
  std::optional<CorePairs> attempt() {
    if (auto pairs = join_running_step()) return pairs;
    std::optional<CorePairs> pairs;
    store_.take_turn([&](bool has_turn) { pairs = record_candidate(has_turn); });
    if (pairs && passes_check(*pairs)) return pairs;
    return std::nullopt;
  }

 private:
  JobCores held_with(const CorePairs& pairs) const {
    return {request_.job_id, pairs, request_.grants, request_.cgroup};
  }

  // Takes the pairs of a running step of the same job. If that step still runs after this one has written its
  // record, the cores were held all the time, and no other check is needed.
  std::optional<CorePairs> join_running_step() {
    std::optional<CorePairs> pairs = pairs_of_job(store_.census_of_own_job().running, request_);
    if (!pairs) return std::nullopt;
    store_.record(held_with(*pairs));
    if (pairs_of_job(store_.census_of_own_job().running, request_) != pairs) return std::nullopt;
    return pairs;
  }

  // Only slurmd knows the policy, so a lost ledger stays lost until slurmd writes it again.
  std::optional<CorePairs> record_candidate(bool has_turn) {
    const std::optional<CoreLedger> stored = store_.load();
    CoreLedger ledger = stored.value_or(CoreLedger());
    list_jobs(store_.census(), ledger);
    std::optional<CorePairs> pairs = pairs_of_job(ledger.jobs, request_);
    if (!pairs) {
      // Without the turn the chooser is not asked, since steps that chose at once would all pick the same
      // cores.
      const CoreProposer safely = [this](const auto&... offer) { return propose(offer...); };
      pairs = pick_cores(ledger, request_, has_turn ? safely : nullptr);
      if (!pairs) return std::nullopt;
      ledger.jobs.push_back(held_with(*pairs));
    }
    store_.record(held_with(*pairs));
    if (stored) store_.save(ledger);
    return pairs;
  }

  // A chooser that fails costs the job its nearness, and nothing else.
  CorePairs propose(const CoreLedger& ledger, const CoreSet& loose, const CoreSet& held,
                    const CoreSet& free) const try {
    return propose_(ledger, loose, held, free);
  } catch (const std::exception& error) {
    store_.warn(message("no cores were chosen for job {}: {}", request_.job_id, error.what()));
    return {};
  }

  // The mark is removed after the record is written and before the census is taken. So any step that relied
  // on the mark shows in this census, and slurmd either sees this record or finds its draft gone.
  bool passes_check(const CorePairs& pairs) {
    if (!is_identity(pairs)) store_.remove_mark();
    const std::vector<JobCores> steps = store_.census().steps;
    const auto disagrees = [&](const JobCores& step) {
      return is_same_job(step, request_) && step.pairs != pairs;
    };
    if (std::ranges::any_of(steps, disagrees)) return false;
    const CoresInUse in_use(steps, request_);
    return !in_use.clashes_with(pairs) && (request_.keeps_identity || !in_use.is_split_by(pairs));
  }

  CoreStore& store_;
  const CoreRequest& request_;
  const CoreProposer& propose_;
};

}  // namespace

std::optional<CorePairs> pick_cores(const CoreLedger& ledger, const CoreRequest& request,
                                    const CoreProposer& propose) {
  const CoresInUse in_use(ledger.jobs, request);
  const CorePairs identity = identity_pairs(request.cores);
  if (request.keeps_identity && !in_use.clashes_with(identity)) return identity;

  const CoreSet movable = ledger.movable & request.intact;
  const bool has_a_choice = !request.keeps_identity && !movable.within(request.cores);
  const bool may_choose = propose && ledger.in_effect != CoreChoice::off && ledger.doubt.empty();
  CorePairs wishes;
  if (has_a_choice && may_choose) {
    const CoreSet loose = (request.cores & movable) - in_use.shared();
    const CoreSet held =
        real_cores(in_use.complete(request.cores - loose, {}, movable).value_or(CorePairs()));
    wishes = propose(ledger, loose, held, movable - in_use.real() - held);
  }
  return in_use.complete(request.cores, wishes, movable);
}

void publish_policy(CoreStore& store, const CorePolicy& policy) {
  const bool is_off = policy.in_effect == CoreChoice::off;
  if (!is_off) store.remove_mark();
  store.take_turn([&](bool has_turn) {
    if (!has_turn) return;  // until the next launch
    if (is_off) store.draft_mark();
    CoreLedger ledger{policy};
    list_jobs(store.census(), ledger);
    const bool is_safe = ledger.roll_back_is_safe();
    if (is_safe) ledger.jobs.clear();  // under the mark no step updates the list
    store.save(ledger);
    if (is_safe) store.place_mark();
  });
}

bool hold_identity(CoreStore& store, const JobCores& identity) {
  if (!store.has_mark()) return false;
  store.record(identity);
  return store.has_mark();
}

// A step that gives way or fails empties its record. A refused step has tasks for a moment, and other steps
// would then take its record for one that has passed the check.
CorePairs hold_cores(CoreStore& store, const CoreRequest& request, const CoreProposer& propose) try {
  CoreSearch search(store, request, propose);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (const auto pairs = search.attempt()) return *pairs;
    store.record({request.job_id});
    store.pause();
  }
  throw Error("cannot give the job cores that no other job has, as too few are free in place of cores {}",
              request.cores.list());
} catch (const Error&) {
  store.record({request.job_id});
  throw;
}

CorePairs inherit_cores(const CoreLedger& running, const CoreRequest& request, const CoreSet& fenced) {
  if (fenced.empty()) {
    const auto pairs = CoresInUse(running.jobs, request).complete(request.cores, {}, {});
    return pairs.value_or(identity_pairs(request.cores));
  }
  // The cpuset decides which cores the job has. The ledger is used only for their order.
  const JobCores* job = running.find(request.job_id, request.cores);
  if (job != nullptr && fenced.within(real_cores(job->pairs))) return job->pairs;
  if (fenced.within(request.cores)) return identity_pairs(request.cores);
  return pairs_between(request.cores, fenced);
}

}  // namespace pinfold
