// What `check` and `map` know of a machine beyond its CPUs. A capture stores exactly this.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "command/slurmconf/site.h"
#include "rules/rules.h"
#include "system/hwloc.h"

namespace pinfold {

struct DeviceFile {
  std::optional<DeviceId> id;  // nothing where it is no device
  Location location;
  bool remade = false;  // since slurmd started
};

// Each part is absent where it could not be learned.
struct Facts {
  bool topology_only = false;  // the GPUs' files are guesses, and the rest is absent
  std::vector<Gpu> gpus;
  std::map<std::string, DeviceFile> files;
  std::optional<std::vector<std::string>> cgroup_controllers;
  std::optional<unsigned> slurm_plugin_version;  // that of Slurm's own task plugins
  std::optional<unsigned> pinfold_plugin_version;
  std::optional<SlurmctldNode> slurmctld;
};

std::string cgroup_root(const Site& site);

// Without a site there are only the GPUs and their files.
Facts facts_of_this_machine(const Site* site);
Facts facts_of_topology(const Hwloc& hwloc);

}  // namespace pinfold
