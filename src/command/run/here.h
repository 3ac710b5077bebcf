// The node as a user's process in a job sees it.
#pragma once

#include <vector>

#include "command/run/environment.h"
#include "command/target/target_node.h"
#include "model/node.h"
#include "place/request.h"

namespace pinfold {

// The CPUs and devices that tasks are to share.
struct Resources {
  Node node;
  CpuSet cpus;
  Grants devices;
  std::vector<Variable> gpu_variables;
};

// All of a node's GPUs, under the variables that Slurm would set, and no CPUs yet.
Resources resources_of(const TargetNode& target);

// The CPUs of this process, and the devices that it may open. They come from slurmd's survey where the plugin
// has named it, and otherwise from the machine.
Resources own_resources(const Environment& environment, const Sources& sources = {});

// What this process asks of the planner: these words, less what its user has set, on the NICs that are up
// now.
PlacementRequest own_request(const Environment& environment, const Resources& resources,
                             const std::string& words);

// Takes away the GPUs that these variables hide. Throws Error where it cannot tell which those are.
Grants visible_devices(const Node& node, const Grants& open, const Environment& environment);

}  // namespace pinfold
