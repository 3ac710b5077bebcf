// The node's record at slurmctld, through libslurm.
#pragma once

#include <optional>
#include <string>

#include "rules/rules.h"

namespace pinfold {

// Nothing where the controller does not answer.
std::optional<SlurmctldNode> ask_slurmctld(const std::string& slurm_conf, const std::string& node);

// False where the node was out of service already, which leaves its state and reason as they are.
// Throws Error where the controller does not take the request.
bool drain(const std::string& slurm_conf, const std::string& node, const std::string& reason);

}  // namespace pinfold
