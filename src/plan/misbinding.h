// A step that a wrong Cores= in gres.conf has put on another socket than its devices.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "model/gres.h"
#include "model/node_config.h"

namespace pinfold {

// Says which of the step's cores those are, if there are any.
std::optional<std::string> find_misbinding(const Machine& machine, std::span<const GresDevice> devices,
                                           const Grants& grants, const CoreSet& step_cores);

// Throws Error where enforce-binding refuses the step. Otherwise returns the user's warning, if one is due.
std::optional<std::string> judge_misbinding(const std::string& misbinding, pinfold_gres_flag flag,
                                            const NodeConfig& config, const pinfold_options& options,
                                            bool holds_whole_node);

}  // namespace pinfold
