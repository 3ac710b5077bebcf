// A StepPlan in words, for slurmd's log and for --show-binding.
#pragma once

#include <string>
#include <vector>

#include "model/node.h"
#include "plan/step_plan.h"

namespace pinfold {

struct LogLine {
  pinfold_severity severity;
  std::string text;
};

// The fences of the job and the step, and the warnings.
std::vector<LogLine> report_step(const Node& node, const StepPlan& plan);

// Where tasks were moved to, and which are far from their devices.
std::vector<LogLine> report_tasks(const Node& node, const StepPlan& plan);

// The line of --show-binding. `cpus` are those that the task really has.
std::string report_binding(const Node& node, unsigned rank, const CpuSet& cpus, const Grants& own_devices);

}  // namespace pinfold
