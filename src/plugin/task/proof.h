// A task's check of its own fence, made just before it runs the user's program.
//
// Every page that a freshly forked task touches costs a fault. So a check that passes allocates nothing,
// and its code is marked hot, which makes the linker put it together.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "plan/plan.h"

namespace pinfold {

// CPUs as the affinity calls take them, with room for the 8,192 that Linux supports.
using KernelMask = std::array<unsigned long, 8192 / (8 * sizeof(unsigned long))>;

KernelMask kernel_mask(const CpuSet& cpus);
CpuSet own_affinity();
void set_own_affinity(const CpuSet& cpus);

// Throws Error where this process may run on other CPUs.
void prove_cpus(const KernelMask& allowed);

// Throws Error where this process may open a denied device. Where something else than the cgroup
// stands in the way, such as the file's mode, nothing is proved, and the result says so.
std::optional<std::string> prove_devices(std::span<const GresDevice> devices, std::span<const bool> granted);

}  // namespace pinfold
