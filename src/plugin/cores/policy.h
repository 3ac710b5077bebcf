// What slurmd makes of choose-cores= on this node.
#pragma once

#include "plugin/cores/node_store.h"

namespace pinfold {

CorePolicy core_policy(const pinfold_node& node, const Machine& machine, const JobTree& tree);

}  // namespace pinfold
