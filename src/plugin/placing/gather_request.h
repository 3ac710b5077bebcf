// Gathers from Slurm what placing and reporting need beyond the fence.
#pragma once

#include "report/log_lines.h"

namespace pinfold {

PlacementRequest gather_request(const pinfold_host& host, const Node& node, const Fence& fence,
                                const pinfold_step& step);

// Takes away the variables that pinfold set for an outer step, and lets a nested step tell this one's masks
// from a user's. `masks` are none for a batch script, whose environment does not get them.
void mark_environment(const pinfold_host& host, std::span<const CpuSet> masks);

StepName gather_name(const pinfold_host& host, const pinfold_step& step);

}  // namespace pinfold
