// The real cores that other jobs have, and what they leave for one more job.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "coremap/ledger.h"

namespace pinfold {

// A job that needs real cores, on the node as it is now.
struct CoreRequest {
  std::uint32_t job_id = 0;
  CoreSet cores{};  // abstract
  Grants grants{};
  std::string cgroup{};         // the job's directory
  bool keeps_identity = false;  // where that is safe: under --core-spec, or a stale count of cores

  CoreSet unreserved{};  // the cores that slurmctld hands out
  CoreSet usable{};      // those of them of which jobs can have a CPU
  CoreSet intact{};      // and those of which they can have all
};

class CoresInUse {
 public:
  // The request must outlive it.
  CoresInUse(std::span<const JobCores> jobs, const CoreRequest& request);

  const CoreSet& real() const { return used_; }
  // The request's abstract cores that another job has too, as under suspension. Both must use the same real
  // core.
  CoreSet shared() const;

  // Whether another job has one of these real cores under another abstract one, which would break the
  // promise.
  bool clashes_with(const CorePairs& pairs) const;
  // Whether one of the shared cores would get a second real one, which leaves the node a core short.
  bool is_split_by(const CorePairs& pairs) const;

  // Pairs for some of the request's cores that neither clash nor split a shared core. Each abstract core gets
  // the first of these that is possible: the real core of the job that shares it, the one in `wishes`,
  // itself, the one that a moved job left free, or one of `spares`. Nothing if there are too few.
  std::optional<CorePairs> complete(const CoreSet& cores, const CorePairs& wishes,
                                    const CoreSet& spares) const;

 private:
  Core left_for(Core abstract) const;

  const CoreRequest& request_;
  CoreSet used_;
  // Held under two abstract cores, as after task/cgroup has started a job beside moved ones.
  CoreSet disputed_;
  std::map<Core, Core> abstract_on_;  // by real core
  std::map<Core, Core> shared_;       // real, by abstract core
};

}  // namespace pinfold
