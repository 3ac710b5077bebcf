// Decides what a step gets. Nothing in this folder does I/O.
#pragma once

#include <variant>

#include "model/node.h"
#include "plan/step_plan.h"
#include "plan/step_request.h"

namespace pinfold {

std::variant<StepPlan, Refusal> plan_step(const Node& node, const StepRequest& request);

}  // namespace pinfold
