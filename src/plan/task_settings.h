// The words `gpu`, `nic`, `mem` and `omp`: what a task sets for itself once its CPUs are known.
#pragma once

#include "model/node.h"
#include "plan/step_plan.h"
#include "plan/step_request.h"

namespace pinfold {

void add_task_settings(const Node& node, const StepRequest& request, StepPlan& plan);

// For a word that cannot be met. The step runs, and a user who typed the word is told.
void say_unmet(const StepRequest& request, const char* word, const std::string& reason, StepPlan& plan);

}  // namespace pinfold
