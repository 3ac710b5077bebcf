// Nodes whose host is not named in slurm.conf: those of `slurmd -Z` and `slurmd -F`, and cloud nodes.
#pragma once

#include "command/target/target_node.h"

namespace pinfold {

// Takes the node line from slurmctld or, failing that, from the running slurmd's options. Nothing if neither
// knows the node.
std::optional<ConfiguredNode> find_live_dynamic_node(const TargetNode& target, const Cluster& cluster,
                                                     const NodeChoice& choice,
                                                     const std::optional<RunningSlurmd>& slurmd);

// Takes the node line from a capture. Failing that, if the config allows dynamic nodes, it assumes a line
// that has all of the hardware and all GRES of gres.conf.
std::optional<ConfiguredNode> assume_dynamic_node(const TargetNode& target, const Cluster& cluster,
                                                  const NodeChoice& choice);

}  // namespace pinfold
