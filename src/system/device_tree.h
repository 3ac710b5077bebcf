// Finds out what a device file is, and where on the machine its device is attached.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/gres.h"
#include "system/root.h"

namespace pinfold {

// Nothing where the path is missing or is not a device.
std::optional<DeviceId> device_id(const std::string& path);

// Reads /sys and /proc under a root.
class DeviceTree {
 public:
  explicit DeviceTree(std::string root = system_root()) : root_(std::move(root)) {}

  Location locate(const std::string& path, const DeviceId& id) const;
  // The GPUs that a process could use. Those that are kept for virtual machines are left out.
  std::vector<PciGpu> gpus() const;
  unsigned vendor_of(const PciGpu& gpu) const;
  // For each MIG instance of the GPU, the files of its two capabilities. None where MIG is off.
  std::vector<std::vector<std::string>> mig_instances(const PciGpu& gpu) const;

 private:
  struct AmdPartition {
    std::string render_node;  // such as renderD130
    std::string address;      // of the whole GPU
  };

  Location location_at(const std::string& sysfs_path) const;
  std::optional<unsigned> nvidia_minor(const std::string& address) const;
  std::string file_of(const std::string& address) const;
  Location nvidia_gpu(unsigned minor) const;
  std::optional<unsigned> gpu_of_mig_capability(unsigned minor) const;
  std::vector<AmdPartition> amd_partitions() const;
  Location amd_partition_at(const std::string& sysfs_path) const;

  std::string root_;
};

// Fills in each device's location. A file that has none takes that of another file of its GRES.
void locate_devices(std::span<GresDevice> devices, std::span<const GresRecord> records,
                    const DeviceTree& tree);

}  // namespace pinfold
