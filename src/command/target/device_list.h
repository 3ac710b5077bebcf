// The GPUs that AutoDetect finds. device_list.cpp also builds each of TargetNode's lists of devices.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "spool/slurmd_state.h"

namespace pinfold {

// The `record` of a device that no line of gres.conf names.
inline constexpr unsigned kNoRecord = ~0U;

struct DetectedGpus {
  // If true, `devices` is the list that pinfold's plugin wrote when slurmd started, with Slurm's indexes and
  // Cores=. If false, it is what the driver shows now, in PCI order, which may differ from Slurm's.
  bool from_slurmd = false;
  std::vector<GresDevice> devices;
  // How many the driver shows now, counting MIG instances and partitions as Slurm does. Unknown for a plugin
  // whose driver pinfold cannot read.
  std::optional<unsigned> present;
};

// `plugin` is the value of AutoDetect=, in lower case.
DetectedGpus detect_gpus(std::string_view plugin, const Spool& spool);

inline unsigned count_gres(std::span<const GresDevice> devices) {
  return static_cast<unsigned>(group_gres(devices).size());
}

}  // namespace pinfold
