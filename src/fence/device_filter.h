// What the kernel must be told, so that a cgroup can open the granted devices and no others.
#pragma once

#include "fence/fence.h"

namespace pinfold {

DeviceFence job_fence(const Node& node, const Grants& grants);

// For a step or a task, inside a cgroup that has `outer`.
DeviceFence inner_fence(const Node& node, const Grants& grants, const Grants& outer);

}  // namespace pinfold
