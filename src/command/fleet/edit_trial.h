// No edit is printed untried. Each finding's edits are made in a copy of the config, and that is checked
// again. Those that bring a new error on any node, or that leave their finding, are withdrawn.
#pragma once

#include "command/fleet/fleet_check.h"

namespace pinfold {

struct ConfigUnderTrial {
  const ConfigFiles& files;
  std::string slurm_conf;
  pinfold_release release;
  const Waivers& waivers;
};

void try_edits(FleetResult& result, const ConfigUnderTrial& config, const NodeSelection& selection);
// This uses the target up.
void try_edits(CheckResult& result, TargetNode target, const Waivers& waivers);

}  // namespace pinfold
