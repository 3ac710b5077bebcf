// The file `survey`: what slurmd learns of the hardware at its start, and leaves for each step.
// Abstract ids keep their meaning until slurmd restarts, whichever CPUs go offline in between.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/gres.h"
#include "model/topology.h"
#include "spool/spool.h"
#include "system/membership.h"

namespace pinfold {

// Raise it when the file's layout changes, so that a step never misreads what an older slurmd wrote.
inline constexpr int kSurveyLayout = 6;

struct Survey {
  Topology topology;
  std::vector<GresDevice> devices;
  unsigned slurmctld_cores = 0;  // as the latest launch counted them; a batch step is not told
  MountRoots cgroup_roots{};
  // The node line, since Slurm tells it neither to the SPANK plugin nor to `pinfold run`.
  Geometry geometry{};
  Numbering numbering{};
};

// `key` identifies how slurmd numbers the cores. decode() gives nothing for a file with another key, or a
// damaged one.
std::string encode(const Survey& survey, std::string_view key);
std::optional<Survey> decode(std::string_view bytes, std::string_view key);

// Writes what `encode` gave, unless the file has it already. Throws Error.
void keep_survey(const Spool& spool, std::string_view bytes);
std::optional<Survey> read_survey(const Spool& spool, std::string_view key);

// For a process inside a job, which does not know the key. The survey must still be of this release of
// pinfold.
std::optional<Survey> read_any_survey(const Spool& spool);

}  // namespace pinfold
