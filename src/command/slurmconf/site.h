// One node's share of slurm.conf, gres.conf and cgroup.conf, with the line that each part came from.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "command/slurmconf/keys.h"
#include "model/gres.h"
#include "model/node_config.h"

namespace pinfold {

struct GresLine {
  Line line;
  std::string name;
  std::vector<std::string> files;
  CoreSet cores;
  bool multiple_files = false;

  unsigned count() const { return multiple_files ? 1 : static_cast<unsigned>(files.size()); }
};

struct Site {
  std::string node;
  Line node_line;
  NodeConfig config;  // with the line's own geometry
  bool overrides = false;
  std::map<std::string, unsigned> gres_counts;  // Gres= of the node line

  Keys slurm;
  Keys cgroup;
  std::vector<GresLine> gres;  // those with files of their own
  Line gres_end;
  bool autodetects = false;
};

struct NodeChoice {
  std::string name;          // empty for the config's only node
  bool is_hostname = false;  // also matches NodeHostname= and a node called localhost
};

// Throws Error with the file and the line.
Site read_site(ConfigFiles& files, const std::string& slurm_conf, const NodeChoice& choice,
               const pinfold_release& release);

}  // namespace pinfold
