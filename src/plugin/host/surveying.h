// Surveying this node.
#pragma once

#include <string>

#include "plugin/host/slurm_node.h"
#include "spool/survey.h"

namespace pinfold {

inline Spool spool_of(const pinfold_node& node) { return {node.spool_dir, node.name}; }

// slurmd and slurmstepd must get the same key, so it holds only what both are told.
std::string survey_key(const pinfold_node& node);

// The CPUs as slurmd numbered them, even if some have gone offline or come online since. Throws NodeFault
// where that can no longer be told.
Topology survey_topology(const pinfold_node& node);

// Locates the devices, and keeps of the PCI bus only what concerns them.
Survey make_survey(const pinfold_node& node, Topology topology, SlurmGres gres);

}  // namespace pinfold
