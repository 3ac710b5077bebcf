// A step's record in words, for --show-usage and `pinfold report` alike.
#pragma once

#include <string>
#include <vector>

#include "record/step_record.h"

namespace pinfold {

// "job 12" for a batch script or an extern step, and else "job 12 step 0".
std::string subject_of(const StepRecord& record);

// Whether its threads waited for a CPU for much of a run that was long enough to tell, and it used most of
// them.
bool is_short_of_cpus(const StepRecord& record);

// How long it ran, how near its GPUs were, and what it used.
std::vector<std::string> usage_lines(const StepRecord& record);
// The last of those, for a step with an OOM kill.
std::string oom_line(const StepRecord& record);

}  // namespace pinfold
