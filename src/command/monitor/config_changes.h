// Whether the config on disk is still the one that a running slurmd read.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "command/target/target_node.h"

namespace pinfold {

struct ConfigChanges {
  std::set<std::string> sure;    // the names of files that say something else of this node now
  std::set<std::string> unsure;  // of those that were written since, for all that is known
  std::optional<std::vector<std::string>> fences;  // those of the config that slurmd read, if that is known
};

// slurmd does not say what it read. So a call that finds the files older than slurmd notes what they say,
// where this user may write slurmd's spool directory, and later calls compare with that.
ConfigChanges config_changes(const TargetNode& target, const RunningSlurmd& slurmd);

}  // namespace pinfold
