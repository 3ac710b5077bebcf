// The node that the command plans on.
#pragma once

#include "command/target/target_node.h"
#include "inside/resources.h"

namespace pinfold {

// All of a node's GPUs, under the variables that Slurm would set, and no CPUs yet.
Resources resources_of(const TargetNode& target);

// The CPUs of this process, and the devices that it may open. The node is read from slurmd's survey if the
// task plugin is in use, and otherwise from the hardware and the config.
Resources own_resources(const ProcessEnvironment& environment, const Sources& sources = {});

}  // namespace pinfold
