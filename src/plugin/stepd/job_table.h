// What the steps of one job on this node tell each other, through the file at `path`. Where that cannot be
// used, each step acts as if it were the first.
#pragma once

#include <cstdint>
#include <string>

#include "pinfold/abi.h"

namespace pinfold {

// A job's --gres-flags, which only slurmctld knows. The first step to need them asks, and leaves the answer,
// or the lack of one, for the others.
pinfold_gres_flag remembered_gres_flag(const std::string& path, std::uint32_t job_id,
                                       pinfold_gres_flag (*ask)());

// True unless the job's last step came with the same line. A requeued job keeps its id, but not its line.
bool is_new_job_line(const std::string& path, std::uint32_t job_id, const std::string& line);

}  // namespace pinfold
