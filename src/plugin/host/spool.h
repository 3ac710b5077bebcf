// Surveying this node, and pinfold's files in SlurmdSpoolDir.
#pragma once

#include <string>
#include <string_view>

#include "plugin/host/slurm_node.h"
#include "system/survey.h"

namespace pinfold {

// The name has the node's in it, since several slurmd may share the directory.
std::string spool_path(const pinfold_node& node, std::string_view suffix);

// slurmd and slurmstepd must get the same key, so it holds only what both are told.
std::string survey_key(const pinfold_node& node);

// The CPUs as slurmd numbered them, even if some have gone offline or come online since. Throws NodeFault
// where that can no longer be told.
Topology survey_topology(const pinfold_node& node);

// Locates the devices, and keeps of the PCI bus only what concerns them.
Survey make_survey(Topology topology, Inventory inventory);

}  // namespace pinfold
