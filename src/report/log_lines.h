// A fence and a placement as text, for slurmd's log.
#pragma once

#include <string>
#include <vector>

#include "place/placement.h"

namespace pinfold {

struct StepName {
  std::uint32_t job_id = 0;
  std::string step_id;          // a number, or batch, and so on
  std::string user;             // for the log alone
  std::vector<unsigned> ranks;  // of this node's tasks
};

// The job's fences. All steps of a job have the same.
std::string job_line(const Node& node, const StepName& name, const Fence& fence);

// For DebugFlags=Gres. `who` is "job", "step" or a task.
std::vector<std::string> device_lines(const Node& node, const std::string& who, const Grants& grants);

// The step's user and fences, each task's CPUs, devices and nearness, and why some are far from their
// devices.
std::vector<std::string> step_lines(const FencedStep& step, const StepName& name, const Placement& placement,
                                    const Proximities& proximities);

}  // namespace pinfold
