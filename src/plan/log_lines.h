// A StepPlan in words, for slurmd's log.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/locality.h"
#include "model/node.h"
#include "plan/step_plan.h"

namespace pinfold {

struct LogLine {
  pinfold_severity severity;
  std::string text;
};

// The job's fences. All steps of a job have the same.
std::string job_line(const Node& node, const StepPlan& plan);

// The warnings, and under DebugFlags=Gres each device.
std::vector<LogLine> step_lines(const Node& node, const StepPlan& plan);

// For each task, how near it is to the devices that it is meant to use. Nothing for one that has none.
using TaskNearness = std::vector<std::optional<Nearness>>;
TaskNearness nearness_of_tasks(const Node& node, const StepPlan& plan);

// The step's user and fences, each task's CPUs, devices and nearness, and why some are far from their
// devices.
std::vector<LogLine> task_lines(const Node& node, const StepPlan& plan, const TaskNearness& nearness);

}  // namespace pinfold
