// What `check` and `map` know of a machine beyond its CPUs. A capture stores all of it but the jobs.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "command/process/slurmd.h"
#include "command/slurmconf/configured_node.h"
#include "command/target/device_list.h"
#include "rules/rules.h"
#include "spool/notes.h"
#include "system/hwloc.h"

namespace pinfold {

struct DeviceFile {
  std::optional<DeviceId> id;  // nothing where it is no device
  Location location;
  bool remade = false;  // it had other numbers earlier in this run of slurmd
};

// Each part is absent where it could not be learned.
struct HostFacts {
  bool topology_only = false;  // the GPUs' files are guesses, and all but the memory is absent
  std::vector<PciGpu> gpus;
  std::map<std::string, DeviceFile> files;
  std::optional<DetectedGpus> detected;  // under AutoDetect

  std::optional<std::uint64_t> memory_mib;
  std::optional<std::uint64_t> tmp_disk_mib;
  std::optional<bool> has_swap;

  std::optional<unsigned> cgroup_version;
  std::optional<std::vector<std::string>> cgroup_controllers;
  std::optional<bool> accounts_swap;
  std::optional<CpuSet> cgroup_cpus;  // the CPUs that the cgroups above the jobs allow
  std::string limiting_cgroup;        // the lowest of those cgroups that takes some away

  std::optional<std::vector<std::string>> plugins;  // in PluginDir, named as in task/affinity
  std::optional<unsigned> slurm_plugin_version;     // that of Slurm's own task plugins
  std::optional<unsigned> pinfold_plugin_version;
  std::optional<bool> slurmd_has_hwloc;

  std::set<std::uint32_t> moved_jobs;  // by choose-cores, and still running
  std::optional<SlurmctldNode> slurmctld;
  std::string dynamic_line;  // the settings of a node that has no line in the config
};

// Does nothing where the disk is full, or this user may not write slurmd's spool directory.
void try_to_write_notes(const Spool& spool, const char* topic, const std::string& occasion,
                        const Notes& notes);

// Without a config there are only the GPUs and their files.
HostFacts facts_of_this_machine(const ConfiguredNode* configured, const std::optional<RunningSlurmd>& slurmd);
// `gives_memory` is false for a synthetic description without memory sizes, for which hwloc makes some up.
HostFacts facts_of_topology(const Hwloc& hwloc, bool gives_memory);

// As `slurmd -C` prints it.
std::uint64_t memory_of_this_machine();

// Notes each device file's numbers when it first sees the file during a run of slurmd. A later check can then
// tell that they have changed.
void note_device_numbers(const ConfiguredNode& configured, const HostFacts& facts);

}  // namespace pinfold
