// What slurmd learns of the hardware at its start, and leaves in its spool directory for each step.
// Abstract ids keep their meaning until slurmd restarts, whichever CPUs go offline in between.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/gres.h"
#include "model/node_config.h"

namespace pinfold {

struct Survey {
  Topology topology;
  std::vector<GresDevice> devices;
  unsigned slurmctld_cores = 0;  // from the latest credential, for batch steps, which have none
};

// `key` names all that the survey depends on. A file with another key, or a damaged one, gives nothing.
std::string encode(const Survey& survey, std::string_view key);
std::optional<Survey> decode(std::string_view bytes, std::string_view key);

}  // namespace pinfold
