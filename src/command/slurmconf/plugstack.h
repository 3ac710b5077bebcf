// plugstack.conf, as far as it concerns pinfold's SPANK plugin.
#pragma once

#include "command/slurmconf/conf_file.h"

namespace pinfold {

// A line that loads the plugin, or an include line that has arguments after its pattern, which Slurm ignores.
struct PlugstackLine {
  Line line;  // without settings
  bool is_include = false;
  std::vector<std::string> arguments;
};

// In the order in which Slurm reads them. A file that is missing or cannot be read counts as empty.
std::vector<PlugstackLine> read_plugstack(ConfigFiles& files, const std::string& path);

}  // namespace pinfold
