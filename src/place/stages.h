// The stages of place() that carry out the options of --pinfold. Each adds its warnings to the placement.
#pragma once

#include "place/placement.h"

namespace pinfold {

// `cpu`: a mask for each task, with cores of its own beside its GPUs. `placement` has Slurm's masks.
std::vector<CpuSet> own_cores(const FencedStep& step, Placement& placement);

// `gpu`: each task sees only its own GPUs. The fence stays the step's, so tasks can still reach each other's.
void narrow_gpu_variables(const FencedStep& step, Placement& placement);

// All options but `cpu`: what a task sets for itself once its CPUs are known.
void add_task_settings(const FencedStep& step, Placement& placement);

}  // namespace pinfold
