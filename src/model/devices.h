// Device files, and where on the machine each is attached.
#pragma once

#include <string>
#include <vector>

#include "base/ids.h"

namespace pinfold {

struct DeviceId {
  bool block = false;
  unsigned major = 0;
  unsigned minor = 0;

  std::string text() const { return formatted("{} {}:{}", block ? 'b' : 'c', major, minor); }
  bool operator==(const DeviceId&) const = default;
};

struct Location {
  std::string pci;  // the address; empty for a device that is not on the bus
  CpuSet cpus;      // the CPUs beside it; empty where the firmware does not say
};

struct PciGpu {
  Location location;
  std::string file;  // empty where its driver has made none
  // The render nodes, other than `file`, of an AMD GPU that is split, as an MI300 in CPX mode is in eight.
  std::vector<std::string> partition_files{};

  // All files through which a process can compute on it. Fencing any other, such as cardN, keeps nobody out.
  std::vector<std::string> compute_files() const;
};

// PCI vendors
inline constexpr unsigned kNvidia = 0x10de;
inline constexpr unsigned kAmd = 0x1002;

// Whether a PCI function computes. A server's management VGA chip has the class of some GPUs.
bool is_gpu(unsigned pci_class, unsigned vendor, unsigned model, const std::string& address);

}  // namespace pinfold
