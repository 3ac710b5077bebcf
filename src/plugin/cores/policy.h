// What slurmd makes of choose-cores= on this node.
#pragma once

#include "plugin/cores/node_store.h"

namespace pinfold {

CorePolicy core_policy(const pinfold_node& node, const Machine& machine, const JobTree& tree);

// The CPUs that are online, and that no cgroup above Slurm's withholds.
CpuSet cpus_for_jobs(const JobTree& tree);

}  // namespace pinfold
