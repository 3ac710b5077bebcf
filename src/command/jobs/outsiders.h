// Processes that Slurm did not start and that keep CPUs busy.
#pragma once

#include <string>
#include <vector>

#include "base/ids.h"
#include "command/jobs/job_search.h"

namespace pinfold {

struct Outsider {
  pid_t pid = 0;
  std::string name;
  std::string user;
  CpuSet cpus;  // where its busy threads were
};

// Those with a thread that runs on one of `watched`, and still does a fifth of a second later. Every daemon
// may run anywhere, so an affinity alone says nothing. It waits only where there is such a thread.
std::vector<Outsider> find_outsiders(const JobSearch& search, const CpuSet& watched);

}  // namespace pinfold
