// A StepPlan as a picture of the node.
#pragma once

#include "model/node.h"
#include "plan/step_plan.h"

namespace pinfold {

// Each core with the task that is on it, beside the GPUs and NICs there.
void draw_node(const Node& node, const StepPlan& plan);

}  // namespace pinfold
