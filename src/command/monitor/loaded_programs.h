// Compares the programs that a running slurmd has loaded with those that are installed now.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command/process/slurmd.h"

namespace pinfold {

struct LoadedPrograms {
  std::optional<unsigned> slurm_version;
  std::vector<std::string> task_plugins;  // named as in task/affinity, and sorted
  std::vector<std::string> replaced;      // names of the files that have since been changed or removed
  bool spank_plugin_works_alone = false;
};

// Nothing where this user may not look into the process.
std::optional<LoadedPrograms> loaded_programs(const RunningSlurmd& slurmd);

}  // namespace pinfold
