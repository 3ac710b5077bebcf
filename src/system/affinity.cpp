#include "system/affinity.h"

#include <sched.h>

#include <cerrno>

namespace pinfold {

KernelMask to_kernel_mask(const CpuSet& cpus) {
  KernelMask mask{};
  hwloc_bitmap_to_ulongs(cpus.bits(), mask.size(), mask.data());
  return mask;
}

CpuSet to_cpus(const KernelMask& mask) {
  const detail::Bitmap bits = detail::owned(hwloc_bitmap_alloc());
  hwloc_bitmap_from_ulongs(bits.get(), mask.size(), mask.data());
  return CpuSet(bits.get());
}

[[gnu::hot]] KernelMask own_affinity() {
  KernelMask mask{};
  if (sched_getaffinity(0, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data())) != 0) {
    throw Error("cannot read the task's affinity: {}", errno_text(errno));
  }
  return mask;
}

[[gnu::hot]] void set_own_affinity(const KernelMask& mask) {
  if (sched_setaffinity(0, sizeof mask, reinterpret_cast<const cpu_set_t*>(mask.data())) != 0) {
    const int failure = errno;
    throw Error("cannot bind the task to CPUs {}: {}", to_cpus(mask).list(), errno_text(failure));
  }
}

// Asks for every CPU, as any program could. The kernel cuts that down to the cpuset.
[[gnu::hot]] KernelMask widest_own_affinity() {
  const KernelMask bound = own_affinity();
  KernelMask every_cpu;
  every_cpu.fill(~0UL);
  set_own_affinity(every_cpu);
  const KernelMask widest = own_affinity();
  if (widest != bound) set_own_affinity(bound);
  return widest;
}

CpuSet affinity_of(pid_t thread) {
  KernelMask mask{};
  if (sched_getaffinity(thread, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data())) != 0) return {};
  return to_cpus(mask);
}

bool try_to_bind(pid_t thread, const CpuSet& cpus) {
  const KernelMask mask = to_kernel_mask(cpus);
  return sched_setaffinity(thread, sizeof mask, reinterpret_cast<const cpu_set_t*>(mask.data())) == 0;
}

}  // namespace pinfold
