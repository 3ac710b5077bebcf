// Whether the config on disk is still the one that a running slurmd read.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "command/target/target_node.h"

namespace pinfold {

struct ConfigChanges {
  std::set<std::string> sure;    // names of the files whose settings for this node have changed
  std::set<std::string> unsure;  // names of the files that may have changed since slurmd read them
  std::optional<std::vector<std::string>> fences;  // those of the config that slurmd read, if that is known
};

// slurmd does not say what it read. So when a call finds the files older than slurmd, it notes their settings
// in the spool, if this user may write there. Later calls compare the files with those notes.
ConfigChanges config_changes(const TargetNode& target, const RunningSlurmd& slurmd);

}  // namespace pinfold
