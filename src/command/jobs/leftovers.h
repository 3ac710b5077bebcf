// Processes that have outlived their step's slurmstepd, for the health check. Asks nothing of slurmctld.
#pragma once

#include <sys/types.h>

#include "command/slurmconf/configured_node.h"

namespace pinfold {

struct Leftover {
  std::optional<std::uint32_t> job;
  std::string step;
  std::string cgroup;  // of the job
  std::vector<pid_t> pids;
};

// Finds none unless Slurm tracks processes by cgroup, since only then does it try to end them all.
std::vector<Leftover> find_leftovers(const ConfiguredNode& configured);

// The text of the finding `leftover-processes`.
std::string leftover_text(const Leftover& leftover);

}  // namespace pinfold
