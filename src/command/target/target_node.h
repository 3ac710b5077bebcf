// The node that a command is about: its hardware, from wherever the options say, and its config.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command/target/host_facts.h"

namespace pinfold {

// The site's file of codes to ignore, beside slurm.conf.
inline constexpr const char* kIgnoreFile = "pinfold.ignore";

struct Sources {
  std::string conf;
  std::string node;
  std::string topology;
  std::string capture;
  std::string release;                       // such as 24.11; by default the one that pinfold was built for
  std::vector<std::string> include_roots{};  // each DIR or DIR=PLACE

  bool live() const { return topology.empty() && capture.empty(); }
};

struct TargetNode {
  unsigned release = 0;
  std::string slurm_conf;
  ConfigFiles files;
  std::optional<ConfiguredNode> configured;
  Hwloc hwloc;
  HostFacts facts;

  // The machine as slurmd numbers it or, without a config, as `slurmd -C` finds it.
  Machine machine() const;
  // The same machine with the sockets that slurmd reports, against which slurmctld checks Cores=.
  Machine registered_machine() const;
  // None without a config.
  CoreSet reserved_cores(const Machine& machine) const;
  // The files of gres.conf and those that AutoDetect finds, with their locations as far as they are known or
  // can be guessed. `record` indexes ConfiguredNode::gres, or is kNoRecord.
  std::vector<GresDevice> devices(const Machine& machine) const;
  // The GPUs to plan on: those that Slurm hands out if they are known, and otherwise those on the PCI bus.
  std::vector<GresDevice> gpus(const Machine& machine) const;
  // Appends the files of the GPUs that `devices` lacks. Only for a live node.
  void add_unlisted_gpus(std::vector<GresDevice>& devices) const;
};

// The name from --node or, on a live node, from SLURMD_NODENAME. Empty if neither is set.
std::string named_node(const Sources& sources);

// Loads the hardware and parses no config. A capture also brings its config files.
TargetNode load_hardware(const Sources& sources);

// The slurm.conf that the options name, or else this machine's. Throws Error where there is none.
std::string find_slurm_conf(const Sources& sources, const std::optional<RunningSlurmd>& slurmd);
// Reads config files from the disk, and applies --include-root.
ConfigFiles config_files_on_disk(const Sources& sources, const std::string& slurm_conf);

// Sets the node's config, adjusted as its slurmd would adjust it. The facts must be filled in first.
void set_config(TargetNode& target, ConfiguredNode configured);

// Loads the hardware and the config. A missing config is an Error only with `needs_config`.
TargetNode load_target(const Sources& sources, bool needs_config);

// The same, but it needs a config, and for a live node it also asks slurmctld for its record.
TargetNode load_target_with_slurmctld(const Sources& sources);

}  // namespace pinfold
