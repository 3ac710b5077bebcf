// What a config says of a node's hardware and fences, without its names, comments and layout. Two nodes, or
// two versions of a config, that have the same essence are alike to pinfold.
#pragma once

#include <map>

#include "command/slurmconf/configured_node.h"

namespace pinfold {

std::string essence_of(const NodeLine& line);
std::string essence_of_gres_line(const Line& line);

// A hash of the node's share of slurm.conf, gres.conf and cgroup.conf, under each of those names.
std::map<std::string, std::string> config_hashes(const ConfiguredNode& configured);

}  // namespace pinfold
