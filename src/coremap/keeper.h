// Keeps the one promise of choose-cores: two jobs share a real core only if they share an abstract one.
//
// Each step records its pairs on its own cgroup, and only then reads the records of all other steps. It goes
// on if none clashes with its own. Of two steps, the later to write is sure to see the other, so this holds
// whoever is stopped or killed. A record counts for as long as its step has a process.
//
// Steps take turns to choose, which only makes clashes rare. docs/architecture.md has the whole protocol.
#pragma once

#include <functional>
#include <optional>

#include "coremap/cores_in_use.h"

namespace pinfold {

// The cores of all steps that have a process, except the step that asks.
struct CoreCensus {
  std::vector<JobCores> steps;
  std::vector<JobCores> running;  // those of them that have passed their check, and will not give way
  std::string doubt;              // why some cores may be in use that no step holds
};

// The kernel and the spool, as one process sees them.
class CoreStore {
 public:
  CoreStore() = default;
  CoreStore(const CoreStore&) = delete;
  CoreStore& operator=(const CoreStore&) = delete;
  virtual ~CoreStore() = default;

  // These four throw Error.
  virtual void record(const JobCores& held) = 0;
  virtual CoreCensus census() = 0;
  virtual CoreCensus census_of_own_job() = 0;
  virtual void remove_mark() = 0;  // the draft first

  // The mark says that the setting is off and no job is moved, so that a step need not read any record.
  virtual bool has_mark() = 0;
  virtual void draft_mark() = 0;
  virtual void place_mark() = 0;  // unless the draft is gone

  // Runs `work`, and tells it whether it has the turn. A step waits a moment for that, and slurmd does not.
  virtual void take_turn(const std::function<void(bool)>& work) = 0;
  virtual void pause() = 0;
  virtual void warn(const std::string& text) = 0;

  // Nothing where the ledger is lost or damaged.
  virtual std::optional<CoreLedger> load() = 0;
  virtual void save(const CoreLedger& ledger) = 0;
};

// Proposes real cores out of `free` for `loose`, some of the job's abstract cores. Its others have `held`.
using CoreProposer = std::function<CorePairs(const CoreLedger& ledger, const CoreSet& loose,
                                             const CoreSet& held, const CoreSet& free)>;

// Pairs for a job beside the jobs of the ledger, or nothing if too few cores are free. Without a proposer,
// the job stays on slurmctld's cores where it can. This changes nothing, so `pinfold report` can use it for a
// replay.
std::optional<CorePairs> pick_cores(const CoreLedger& ledger, const CoreRequest& request,
                                    const CoreProposer& propose);

// In slurmd: writes the ledger anew, and places or removes the mark. Throws Error.
void publish_policy(CoreStore& store, const CorePolicy& policy);

// In a step, before it writes a cpuset. If the mark is there, this records slurmctld's cores as the real ones
// and returns true.
bool hold_identity(CoreStore& store, const JobCores& identity);
// For a step that did not find the mark: records and returns pairs that are safe to use. Throws Error.
CorePairs hold_cores(CoreStore& store, const CoreRequest& request, const CoreProposer& propose);

// For a step that takes no part in this, because it gets no cpuset or is inside its job's namespaces.
// `fenced` are the cores of the cpuset that another step has given the job, if any. Throws Error.
CorePairs inherit_cores(const CoreLedger& running, const CoreRequest& request, const CoreSet& fenced);

}  // namespace pinfold
