// Keeps the one promise of choose-cores: two jobs share a real core only if they share its abstract core.
//
// Each step records its pairs on its own cgroup, and only then reads the records of all other steps. It goes
// on if none clashes with its own. Of two steps, the later to write is sure to see the other, so this needs
// no lock and no file, and holds whoever is stopped or killed. A record counts for as long as its step has a
// process.
//
// The ledger and its lock make clashes rare, and let slurmd know a job's cores before it has a cgroup.
//
// While no job has moved cores and the setting is off, slurmd leaves a mark, and a step that sees it after
// writing its record reads no others. A step with moved cores removes the mark before it reads them.
#pragma once

#include <functional>
#include <optional>

#include "coremap/ledger.h"

namespace pinfold {

// A step that has a process.
struct CoreHolder : CoreClaim {
  bool running = false;     // it has passed the check; otherwise it may yet give way
  bool is_sibling = false;  // it shares the job's cgroup with the step that asks
};

struct CoreCensus {
  std::vector<CoreHolder> holders;  // without the step that asks
  std::string doubt;                // why some cores may be in use that no holder has
};

// The kernel and the spool, as one process sees them.
class CoreStore {
 public:
  CoreStore() = default;
  CoreStore(const CoreStore&) = delete;
  CoreStore& operator=(const CoreStore&) = delete;
  virtual ~CoreStore() = default;

  // These three throw Error.
  virtual void record(const CoreClaim& claim) = 0;
  virtual CoreCensus census(bool siblings_only) = 0;
  virtual void remove_mark() = 0;  // the draft first

  virtual bool has_mark() = 0;
  virtual void draft_mark() = 0;
  virtual void place_mark() = 0;  // unless the draft is gone

  // Runs `work`, and tells it whether the lock was had in time.
  virtual void locked(const std::function<void(bool)>& work) = 0;
  // Nothing where the ledger is lost, damaged, or of another number of cores.
  virtual std::optional<CoreLedger> load() = 0;
  virtual void save(const CoreLedger& ledger) = 0;

  virtual std::chrono::seconds now() = 0;
  virtual void pause() = 0;
};

// Proposes real cores out of `free` for `loose`, those of the job's abstract cores that nobody holds.
using CoreProposer =
    std::function<CorePairs(const CoreLedger& ledger, const CoreSet& loose, const CoreSet& free)>;

struct CoreRequest {
  std::uint32_t job_id = 0;
  CoreSet cores{};  // abstract
  Grants grants{};
  CoreProposer propose{};  // none for a job that should have the identity
  std::string cgroup{};    // the job's directory; empty in slurmd
};

// Each method throws Error.
class CoreKeeper {
 public:
  // Only slurmd has a policy.
  CoreKeeper(CoreStore& store, unsigned cores, std::optional<CorePolicy> policy = {})
      : store_(store), cores_(cores), policy_(std::move(policy)) {}

  // In slurmd, at its start: brings the ledger up to date.
  void tend() { settle(nullptr); }
  // In slurmd: the pairs that the job will most likely get.
  CorePairs claim(const CoreRequest& request);
  // In a step that gets no cpuset, and so holds nothing: where slurmd has put it. Nothing while the mark is
  // there.
  std::optional<CorePairs> look_up(const CoreRequest& request);
  // In a step, before it writes a cpuset: pairs that are safe to use. Nothing while the mark is there.
  std::optional<CorePairs> hold(const CoreRequest& request);

 private:
  std::optional<CoreClaim> remembered(const CoreRequest& request);
  CorePairs settle(const CoreRequest* request);
  bool passes(const CoreClaim& claim, bool lenient);
  void take_up(const CoreClaim& claim);

  CoreStore& store_;
  unsigned cores_;
  std::optional<CorePolicy> policy_;
};

}  // namespace pinfold
