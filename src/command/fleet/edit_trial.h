// Each finding's edits are tried before they are printed: they are made in a copy of the config, which is
// checked again. They are withdrawn if they cause a new error on any node, or do not fix their finding.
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
// For one node. It takes the target by value, since each trial replaces its config.
void try_edits(CheckResult& result, TargetNode target, const Waivers& waivers);

}  // namespace pinfold
