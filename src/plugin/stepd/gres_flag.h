// A job's --gres-flags, which only slurmctld knows.
#pragma once

#include <cstdint>
#include <string>

#include "pinfold/abi.h"

namespace pinfold {

// The first step to need them asks, and leaves the answer, or the lack of one, in the file at `path` for the
// job's other steps.
pinfold_gres_flag remembered_gres_flag(const std::string& path, std::uint32_t job_id,
                                       pinfold_gres_flag (*ask)());

}  // namespace pinfold
