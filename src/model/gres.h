// A node's GRES: the device files that Slurm hands out, and which of them a job or a task is granted.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/devices.h"

namespace pinfold {

// One file of gres.conf.
struct GresDevice {
  std::string path;
  DeviceId id;
  std::string name;     // gpu, nic, ...
  unsigned record = 0;  // which line it came from
  CoreSet cores;        // Cores=; empty where absent
  Location location;
  unsigned index = 0;  // Slurm's number for its GRES, among those of its name
};

// A line of gres.conf as slurmd keeps it, without its file names.
struct GresRecord {
  std::string name;
  CoreSet cores;
  unsigned count = 0;
  bool multiple_files = false;

  bool operator==(const GresRecord&) const = default;
};

// Slurm keeps its device files and its records in two lists. This gives each device the name and the
// cores of its record, going by the device's index. The records must be in the order of GresTypes.
// Returns how many GRES have no device. Where the lists do not line up, it returns nothing, and leaves
// each device without a name or cores.
std::optional<unsigned> match_records(std::span<GresDevice> devices, std::span<const GresRecord> records);

// A file that has no location takes that of another file of its GRES.
void share_locations(std::span<GresDevice> devices, std::span<const GresRecord> records);

// For each of the node's device files, in order, whether it is granted.
using Grants = std::vector<bool>;

// One GPU or other GRES: what Slurm hands out as a unit.
struct Gres {
  // Indexes into the node's device files. The last is always its own, and others may be shared, as the file
  // of a GPU is by its MIG instances.
  std::vector<std::size_t> files;

  const GresDevice& device(std::span<const GresDevice> devices) const { return devices[files.back()]; }
  bool granted(const Grants& grants) const;
  void grant(Grants& grants) const;
  bool operator==(const Gres&) const = default;
};

// All of the node's, in Slurm's order.
std::vector<Gres> group_gres(std::span<const GresDevice> devices);
// Those of one name that are granted.
std::vector<Gres> granted_gres(std::span<const GresDevice> devices, const Grants& grants,
                               std::string_view name = "gpu");
inline std::vector<Gres> all_gpus(std::span<const GresDevice> devices) {
  return granted_gres(devices, Grants(devices.size(), true));
}

// The devices that both grant. On cgroup v2 a task's filter replaces its step's, and a step's its job's,
// so each must be cut down to the one above, whatever Slurm makes of the user's binding.
Grants limited_to(const Grants& outer, Grants grants);

// Whether any granted file has these numbers. Several may, as the instances of one MIG GPU share a file.
bool granted_by_any_name(std::span<const GresDevice> devices, const auto& grants, const DeviceId& id) {
  for (std::size_t at = 0; at < devices.size(); ++at) {
    if (grants[at] && devices[at].id == id) return true;
  }
  return false;
}

// The paths of the devices that are granted or, with `granted` false, of the others.
std::string list_devices(std::span<const GresDevice> devices, const Grants& grants, bool granted = true);

// The same for those that are granted, with neighbours taken together: /dev/nvidia[0-2,5].
std::string list_device_ranges(std::span<const GresDevice> devices, const Grants& grants);

// GPUs on the bus that no device file leads to.
std::vector<PciGpu> unlisted_gpus(std::span<const PciGpu> gpus, std::span<const GresDevice> devices);

}  // namespace pinfold
