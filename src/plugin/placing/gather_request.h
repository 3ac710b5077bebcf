// Gathers from Slurm what placing and reporting need beyond the fence.
#pragma once

#include "report/binding.h"

namespace pinfold {

PlacementRequest gather_request(const pinfold_host& host, const Node& node, const Fence& fence,
                                const pinfold_step& step);

StepName gather_name(const pinfold_host& host, const pinfold_step& step);

}  // namespace pinfold
