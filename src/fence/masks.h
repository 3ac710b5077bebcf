// task/affinity's masks as the text that a step carries.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"
#include "pinfold/abi.h"

namespace pinfold {

// None where the text is not masks or CPUs, or cannot be read.
std::vector<CpuSet> parse_masks(pinfold_cpu_bind kind, std::string_view text);
std::string print_masks(std::span<const CpuSet> masks);

}  // namespace pinfold
