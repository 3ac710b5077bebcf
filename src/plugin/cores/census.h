// Reads from the cgroups which cores each step holds. Steps start and end meanwhile, so the order of the
// reads matters. Both functions leave out `own_step`, and throw Error.
#pragma once

#include <sys/types.h>

#include <chrono>

#include "coremap/keeper.h"
#include "model/machine.h"

namespace pinfold {

// Where the node's jobs are.
struct JobTree {
  std::string node;
  std::string mount;  // under the system's root
  bool v1 = false;
  std::vector<std::string> scopes{};  // on v2
};

// What a step keeps on its cgroup.
struct CoreRecord {
  JobCores held;  // without pairs once the step has given way
  pid_t stepd;
  std::chrono::seconds written;  // since boot, which tells that slurmstepd from a later process with its id
};
std::string record_text(const CoreRecord& record);

CoreCensus take_census(const Machine& machine, const JobTree& tree, const std::string& own_step);
CoreCensus take_census_of_job(const Machine& machine, const JobTree& tree, const std::string& job,
                              const std::string& own_step);

}  // namespace pinfold
