// Nodes that no line of slurm.conf leads to: those of `slurmd -Z` and `slurmd -F`, and cloud nodes.
#pragma once

#include "command/target/target_node.h"

namespace pinfold {

// From slurmctld's record or, failing that, from slurmd's own options. Nothing where neither has such a node.
std::optional<ConfiguredNode> find_live_dynamic_node(const TargetNode& target, const Cluster& cluster,
                                                     const NodeChoice& choice,
                                                     const std::optional<RunningSlurmd>& slurmd);

// From a capture or, where the config has room for dynamic nodes, with all of the hardware and of the GRES
// that gres.conf has for it.
std::optional<ConfiguredNode> assume_dynamic_node(const TargetNode& target, const Cluster& cluster,
                                                  const NodeChoice& choice);

}  // namespace pinfold
