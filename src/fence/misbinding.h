// A step that a wrong Cores= in gres.conf has put on another socket than its devices.
#pragma once

#include "fence/fence.h"

namespace pinfold {

// Throws Error where --gres-flags=enforce-binding refuses such a step, and otherwise adds a warning or a
// note.
void judge_misbinding(const Node& node, const AskGresFlag& gres_flag, Fence& fence);

}  // namespace pinfold
