// The programs that a running slurmd has in its memory, beside those that are installed now.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command/process/slurmd.h"

namespace pinfold {

struct LoadedPrograms {
  std::optional<unsigned> slurm_version;
  std::vector<std::string> task_plugins;  // named as in task/affinity, and sorted
  std::vector<std::string> replaced;      // the names of files whose content is now another, or gone
  bool spank_plugin_works_alone = false;
};

// Nothing where this user may not look into the process.
std::optional<LoadedPrograms> loaded_programs(const RunningSlurmd& slurmd);

}  // namespace pinfold
