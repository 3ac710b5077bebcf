// The CPUs on which a thread may run.
#pragma once

#include <sys/types.h>

#include <array>

#include "base/ids.h"

namespace pinfold {

// CPUs as the affinity calls take them, with room for the 8,192 that Linux supports.
using KernelMask = std::array<unsigned long, 8192 / (8 * sizeof(unsigned long))>;

KernelMask to_kernel_mask(const CpuSet& cpus);
CpuSet to_cpus(const KernelMask& mask);

// These allocate nothing, unless they throw Error.
KernelMask own_affinity();
void set_own_affinity(const KernelMask& mask);
// The CPUs of the process's cpuset, even if it is bound to fewer. Its binding is restored afterwards.
KernelMask widest_own_affinity();

// For another thread, which may exit at any moment. If it has, these return no CPUs and false.
CpuSet affinity_of(pid_t thread);
bool try_to_bind(pid_t thread, const CpuSet& cpus);

}  // namespace pinfold
