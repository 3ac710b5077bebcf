// Device files, and where on the machine each is attached.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pinfold/ids.h"

namespace pinfold {

struct DeviceId {
  bool block = false;
  unsigned major = 0;
  unsigned minor = 0;

  std::string text() const { return fmt::format("{} {}:{}", block ? 'b' : 'c', major, minor); }
  bool operator==(const DeviceId&) const = default;
};

// Nothing where the path is missing or no device.
std::optional<DeviceId> device_id(const std::string& path);

struct Place {
  std::string pci;  // the address; empty for a device that is not on the bus
  CpuSet cpus;      // the CPUs beside it; empty where the firmware does not say
};

struct Gpu {
  Place place;
  std::string file;  // empty where its driver has made none
};

inline constexpr unsigned kNvidia = 0x10de;  // the PCI vendor

// Whether a PCI function computes. A server's management VGA chip has the class of some GPUs.
bool is_gpu(unsigned pci_class, unsigned vendor, unsigned model, const std::string& address);

// Reads /sys and /proc under a root, which is "" but in tests.
class DeviceTree {
 public:
  explicit DeviceTree(std::string root = "") : root_(std::move(root)) {}

  Place locate(const std::string& path, const DeviceId& id) const;
  // Those that a process could use, which leaves out GPUs kept for virtual machines.
  std::vector<Gpu> gpus() const;

 private:
  Place place_at(const std::string& sysfs_path) const;
  std::optional<unsigned> nvidia_minor(const std::string& address) const;
  std::string file_of(const std::string& address) const;
  Place nvidia_gpu(unsigned minor) const;
  std::optional<unsigned> gpu_of_mig_capability(unsigned minor) const;

  std::string root_;
};

}  // namespace pinfold
