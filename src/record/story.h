// A step's record as sentences, for both --show-usage and `pinfold report`.
#pragma once

#include <string>
#include <vector>

#include "record/step_record.h"

namespace pinfold {

// "job 12" for a batch script or an extern step, and else "job 12 step 0".
std::string subject_of(const StepRecord& record);

// Whether the step used most of its CPUs, and its threads still waited for one much of the time. False for a
// run that is too short to judge.
bool is_short_of_cpus(const StepRecord& record);

// How long it ran, how near its GPUs were, and what it used.
std::vector<std::string> usage_lines(const StepRecord& record);
// The last of those lines. The record must have an OOM kill.
std::string oom_line(const StepRecord& record);

}  // namespace pinfold
