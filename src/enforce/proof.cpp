#include "pinfold/proof.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace pinfold {
namespace {

// Room for 8,192 CPUs, the most that Linux supports.
using KernelMask = std::array<unsigned long, 8192 / (8 * sizeof(unsigned long))>;

cpu_set_t* as_cpu_set(KernelMask& mask) { return reinterpret_cast<cpu_set_t*>(mask.data()); }

}  // namespace

CpuSet own_affinity() {
  KernelMask mask{};
  if (sched_getaffinity(0, sizeof mask, as_cpu_set(mask)) != 0)
    throw Error("cannot read {}: {}", "the task's affinity", errno_text(errno));
  const detail::Bitmap bits = detail::owned(hwloc_bitmap_alloc());
  for (unsigned word = 0; word < mask.size(); ++word) {
    if (mask[word] != 0) hwloc_bitmap_set_ith_ulong(bits.get(), word, mask[word]);
  }
  return CpuSet(bits.get());
}

void set_own_affinity(const CpuSet& cpus) {
  KernelMask mask{};
  hwloc_bitmap_to_ulongs(cpus.bits(), mask.size(), mask.data());
  if (sched_setaffinity(0, sizeof mask, as_cpu_set(mask)) != 0) {
    throw Error("cannot write '{}' to {}: {}", cpus.list(), "the task's affinity", errno_text(errno));
  }
}

void prove_cpus(const CpuSet& allowed) {
  if (const CpuSet actual = own_affinity(); !actual.within(allowed)) {
    throw Error("the fence does not hold: the task can run on CPUs {}, and the step has {}", actual.list(),
                allowed.list());
  }
}

std::optional<std::string> prove_devices(std::span<const GresDevice> devices, const Grants& grants) {
  const auto granted_by_another_name = [&](const DeviceId& id) {
    for (std::size_t at = 0; at < devices.size(); ++at) {
      if (grants[at] && devices[at].id == id) return true;
    }
    return false;
  };
  std::optional<std::string> unproved;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    const GresDevice& device = devices[at];
    if (grants[at] || granted_by_another_name(device.id)) continue;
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
