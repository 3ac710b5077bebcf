// The essence of a config is what it says of a node's hardware and fences, without node names, comments and
// layout. pinfold treats two nodes, or two versions of a config, as alike if their essence is the same.
#pragma once

#include <map>

#include "command/slurmconf/configured_node.h"

namespace pinfold {

std::string essence_of(const NodeLine& line);
std::string essence_of_gres_line(const Line& line);

// For each of slurm.conf, gres.conf and cgroup.conf, a hash of its essence for this node.
std::map<std::string, std::string> config_hashes(const ConfiguredNode& configured);

}  // namespace pinfold
