#include "plugin/task/proof.h"

#include <unistd.h>

#include <cerrno>
#include "system/device_tree.h"

namespace pinfold {

[[gnu::hot]] void prove_cpus(const KernelMask& allowed) {
  const KernelMask actual = widest_own_affinity();
  for (std::size_t at = 0; at < actual.size(); ++at) {
    if ((actual[at] & ~allowed[at]) == 0) continue;
    throw Error("the fence does not hold: the task can run on CPUs {}, and the step has {}",
                to_cpus(actual).list(), to_cpus(allowed).list());
  }
}

[[gnu::hot]] std::optional<std::string> prove_devices(std::span<const GresDevice> devices,
                                                      std::span<const bool> granted) {
  std::optional<std::string> unproved;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    const GresDevice& device = devices[at];
    if (granted[at] || granted_by_any_name(devices, granted, device.id)) continue;
    // access(2) asks the device cgroup without touching the driver.
    const bool opens = access(device.path.c_str(), R_OK) == 0;
    const int failure = errno;
    if (!opens && failure == EPERM) continue;
    if (opens && device_id(device.path) == device.id) {
      throw Error("the fence does not hold: the task can open {}, which it was not given", device.path);
    }
    if (unproved) continue;
    const std::string obstacle = opens ? "the task sees another file there" : errno_text(failure);
    unproved = message("the fence around {} is set, but could not be tested: {}", device.path, obstacle);
  }
  return unproved;
}

}  // namespace pinfold
