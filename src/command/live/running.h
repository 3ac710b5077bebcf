// What the kernel enforces on the jobs of this node, whichever task plugin set it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "command/slurmconf/site.h"
#include "model/gres.h"

namespace pinfold {

inline constexpr std::uint64_t kNoLimit = UINT64_MAX;

// Each part is absent where it could not be determined.
struct Enforced {
  std::optional<CpuSet> cpus;
  std::optional<std::uint64_t> memory;  // bytes, or kNoLimit
  std::optional<Grants> devices;        // those that can be opened
};

struct RunningProcess {
  pid_t pid = 0;
  std::optional<unsigned> rank;  // for a task itself, as its environment says
  CpuSet affinity;
  Enforced fence;
};

struct RunningStep {
  std::string name;  // 0, batch, ...
  std::string cgroup;
  bool has_stepd = false;
  std::vector<RunningProcess> processes;
};

struct RunningJob {
  std::optional<std::uint32_t> id;  // unknown for what is left in a cgroup that is not named after it
  std::string cgroup;
  std::vector<RunningStep> steps;
};

std::vector<RunningJob> observe_jobs(const Site& site, std::span<const GresDevice> devices);

// Which of the devices a process in this cgroup may open. Needs root, and opens none of them.
std::optional<Grants> probe_devices(const std::string& cgroup_root, const std::string& group, bool v1,
                                    std::span<const GresDevice> devices);

}  // namespace pinfold
