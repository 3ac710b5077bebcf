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

  // As slurmd numbers it. Without a config, as `slurmd -C` finds it.
  Machine machine() const;
  // The same with the sockets that slurmd reports to slurmctld, by which Cores= is judged.
  Machine registered_machine() const;
  // The files of gres.conf and those that AutoDetect finds, with their locations as far as they are known or
  // can be guessed. `record` indexes ConfiguredNode::gres, or is kNoRecord.
  std::vector<GresDevice> devices(const Machine& machine) const;
  // To plan on: those that Slurm hands out, where the node has told them, and otherwise those on the bus.
  std::vector<GresDevice> gpus(const Machine& machine) const;
  // For a live node, appends the files of GPUs that no device leads to.
  void add_unlisted_gpus(std::vector<GresDevice>& devices) const;
};

// The node's name, where the caller has given one in any way. May be empty.
std::string named_node(const Sources& sources);

// The machine alone. A capture also brings its config files.
TargetNode load_hardware(const Sources& sources);

// The slurm.conf that the options name, or else this machine's. Throws Error where there is none.
std::string find_slurm_conf(const Sources& sources, const std::optional<RunningSlurmd>& slurmd);
// The files on disk, with included directories moved as the options say.
ConfigFiles config_files_on_disk(const Sources& sources, const std::string& slurm_conf);

// Gives a node that has its facts a config, as its slurmd would take it.
void set_config(TargetNode& target, ConfiguredNode configured);

// With `needs_config` off, a machine without Slurm's config will do.
TargetNode load_target(const Sources& sources, bool needs_config);

// The same with a config, and for a live node with slurmctld's record of it.
TargetNode load_target_with_slurmctld(const Sources& sources);

}  // namespace pinfold
