// The words `gpu`, `nic`, `mem` and `omp`: what a task sets for itself once its CPUs are known.
#pragma once

#include "place/placement.h"

namespace pinfold {

void add_task_settings(const FencedStep& step, Placement& placement);

// For a word that cannot be met. The step runs, and a user who typed the word is told.
void say_unmet(const PlacementRequest& request, const char* word, const std::string& reason,
               Placement& placement);

}  // namespace pinfold
