// A task's check of its own fence, made just before it runs the user's program.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "pinfold/plan.h"

namespace pinfold {

CpuSet own_affinity();
void set_own_affinity(const CpuSet& cpus);

// Throws Error where this process may run on other CPUs.
void prove_cpus(const CpuSet& allowed);

// Throws Error where this process may open a denied device. Where something else than the cgroup
// stands in the way, such as the file's mode, nothing is proved, and the result says so.
std::optional<std::string> prove_devices(std::span<const GresDevice> devices, const Grants& grants);

}  // namespace pinfold
