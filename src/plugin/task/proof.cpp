#include "plugin/task/proof.h"

#include <sched.h>
#include <unistd.h>

#include <cerrno>
#include "system/device_tree.h"

namespace pinfold {
namespace {

[[gnu::hot]] KernelMask own_mask() {
  KernelMask mask{};
  if (sched_getaffinity(0, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data())) != 0) {
    throw Error("cannot read {}: {}", "the task's affinity", errno_text(errno));
  }
  return mask;
}

CpuSet cpus_in(const KernelMask& mask) {
  const detail::Bitmap bits = detail::owned(hwloc_bitmap_alloc());
  hwloc_bitmap_from_ulongs(bits.get(), mask.size(), mask.data());
  return CpuSet(bits.get());
}

}  // namespace

KernelMask kernel_mask(const CpuSet& cpus) {
  KernelMask mask{};
  hwloc_bitmap_to_ulongs(cpus.bits(), mask.size(), mask.data());
  return mask;
}

CpuSet own_affinity() { return cpus_in(own_mask()); }

void set_own_affinity(const CpuSet& cpus) {
  const KernelMask mask = kernel_mask(cpus);
  if (sched_setaffinity(0, sizeof mask, reinterpret_cast<const cpu_set_t*>(mask.data())) != 0) {
    throw Error("cannot write '{}' to {}: {}", cpus.list(), "the task's affinity", errno_text(errno));
  }
}

[[gnu::hot]] void prove_cpus(const KernelMask& allowed) {
  const KernelMask actual = own_mask();
  for (std::size_t word = 0; word < actual.size(); ++word) {
    if ((actual[word] & ~allowed[word]) == 0) continue;
    throw Error("the fence does not hold: the task can run on CPUs {}, and the step has {}",
                cpus_in(actual).list(), cpus_in(allowed).list());
  }
}

[[gnu::hot]] std::optional<std::string> prove_devices(std::span<const GresDevice> devices,
                                                      std::span<const bool> granted) {
  std::optional<std::string> unproved;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    const GresDevice& device = devices[at];
    if (granted[at] || granted_by_any_name(devices, granted, device.id)) continue;
    // access(2) asks the device cgroup without touching the driver.
    const int refusal = access(device.path.c_str(), R_OK) == 0 ? 0 : errno;
    if (refusal == EPERM) continue;
    if (refusal == 0 && device_id(device.path) == device.id) {
      throw Error("the fence does not hold: the task can open {}, which it was not given", device.path);
    }
    if (!unproved) {
      unproved = message("the fence around {} is set but unproved: {}", device.path,
                         refusal == 0 ? "the task sees another file there" : errno_text(refusal));
    }
  }
  return unproved;
}

}  // namespace pinfold
