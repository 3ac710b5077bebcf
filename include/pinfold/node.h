// A node as its config files describe it. The plugin fills this from slurmd, the command from the files.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pinfold/abi.h"
#include "pinfold/devices.h"
#include "pinfold/machine.h"

namespace pinfold {

using CgroupConfig = pinfold_cgroup_config;

struct Reservation {
  unsigned core_count = 0;  // CoreSpecCount
  ThreadSet threads;        // CpuSpecList
  bool from_first = false;  // SchedulerParameters=spec_cores_first

  CoreSet cores(const Machine& machine) const;
};

struct NodeConfig {
  pinfold_release release{};
  Geometry geometry;
  Numbering numbering;
  Reservation reservation;
  CgroupConfig cgroup{};
  std::uint64_t memory_mib = 0;
  bool schedules_memory = false;  // CR_*Memory
  bool has_affinity_plugin = false;
  bool enforces_binding_by_default = false;

  bool limits_memory() const {
    return (cgroup.constrain_ram || cgroup.constrain_swap) &&
           (schedules_memory || !release.limits_need_scheduling);
  }
};

// One file of gres.conf.
struct GresDevice {
  std::string path;
  DeviceId id;
  std::string name;     // gpu, nic, ...
  unsigned record = 0;  // which line it came from
  CoreSet cores;        // Cores=; empty where absent
  Place place;
};

// A line of gres.conf as slurmd keeps it, without its file names.
struct GresRecord {
  std::string name;
  CoreSet cores;
  unsigned count = 0;
  bool multiple_files = false;

  bool operator==(const GresRecord&) const = default;
};

// Slurm lists device files and records apart. This gives each device its record's name and cores, from
// the index of each within its kind, and returns how many GRES have no device. The records come in
// the order of GresTypes.
unsigned match_records(std::span<GresDevice> devices, std::span<const unsigned> indexes,
                       std::span<const GresRecord> records);

// A file that has no place takes that of another file of its GRES.
void share_places(std::span<GresDevice> devices, std::span<const GresRecord> records);

// Finds and shares the devices' places.
void locate_devices(std::span<GresDevice> devices, std::span<const GresRecord> records,
                    const DeviceTree& tree);

}  // namespace pinfold
