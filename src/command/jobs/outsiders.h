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

// The processes with a thread that is running on one of `watched`, and still is a fifth of a second later. An
// affinity alone says nothing, since every daemon may run anywhere. This waits only if it finds such a
// thread.
std::vector<Outsider> find_outsiders(const JobSearch& search, const CpuSet& watched);

}  // namespace pinfold
