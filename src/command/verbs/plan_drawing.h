// A placement as a picture of the node.
#pragma once

#include "place/placement.h"

namespace pinfold {

// Each core with the task that is on it, beside the GPUs and NICs there.
void draw_node(const FencedStep& step, const Placement& plan);

}  // namespace pinfold
