// The node that a command is about: its hardware, from wherever the options say, and its config.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command/live/facts.h"

namespace pinfold {

// The site's file of codes to ignore, beside slurm.conf.
inline constexpr const char* kIgnoreFile = "pinfold.ignore";

struct Sources {
  std::string conf;
  std::string node;
  std::string topology;
  std::string capture;
  std::string release;  // such as 24.11; by default the one that pinfold was built for

  bool live() const { return topology.empty() && capture.empty(); }
};

struct Subject {
  unsigned release = 0;
  std::string slurm_conf;
  ConfigFiles files;
  std::optional<Site> site;
  Hwloc hwloc;
  Facts facts;

  // As slurmd numbers it. Without a config, as `slurmd -C` finds it.
  Machine machine() const;
  // The same with the sockets that slurmd reports to slurmctld, by which Cores= is judged.
  Machine registered_machine() const;
  // The files of gres.conf and those that AutoDetect finds, with their locations as far as they are known or
  // can be guessed. `record` indexes Site::gres, or is kNoRecord.
  std::vector<GresDevice> devices(const Machine& machine) const;
};

// With `needs_config` off, a machine without Slurm's config will do.
Subject load_subject(const Sources& sources, bool needs_config);

// The same with a config, and for a live node with slurmctld's record of it.
Subject load_subject_with_slurmctld(const Sources& sources);

}  // namespace pinfold
