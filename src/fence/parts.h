// The parts from which plan_fence puts a fence together.
#pragma once

#include "fence/fence.h"

namespace pinfold {

// Fills in the fence's CPUs and masks. Throws Error or NodeFault where the step cannot run.
void add_cpusets(const Node& node, Fence& fence);

// What the kernel must be told, so that a job's cgroup can open the granted devices and no others.
DeviceFence job_fence(const Node& node, const Grants& grants);
// The same for a step or a task, inside a cgroup that has `outer`.
DeviceFence inner_fence(const Node& node, const Grants& grants, const Grants& outer);

// The text of Fence::misbinding.
std::optional<std::string> find_misbinding(const Node& node, const Grants& grants, const CoreSet& step_cores);

}  // namespace pinfold
