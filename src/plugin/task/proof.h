// A task's check of its own fence.
//
// Every page that a freshly forked task touches costs a fault. So a check that passes allocates nothing,
// and its code is marked hot, which makes the linker put it together.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "model/gres.h"
#include "system/affinity.h"

namespace pinfold {

// Throws Error where the cpuset lets this process run on other CPUs.
void prove_cpus(const KernelMask& allowed);

// Throws Error where this process may open a denied device. Where something else than the cgroup
// stands in the way, such as the file's mode, nothing is proved, and the result says so.
std::optional<std::string> prove_devices(std::span<const GresDevice> devices, std::span<const bool> granted);

}  // namespace pinfold
