// The slurmd that runs on this machine: which config and node it was started for.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace pinfold {

struct RunningSlurmd {
  pid_t pid = 0;
  std::uint64_t start_ticks = 0;  // since boot
  std::string identity{};         // differs from one start to the next
  std::string conf{};             // by -f or SLURM_CONF; may be empty
  bool configless = false;
  std::string node{};              // by -N; may be empty
  bool dynamic = false;            // -Z or -F
  std::string dynamic_settings{};  // by --conf
  std::string program{};           // the path of its file, where this user may know it
};

// Differs from one boot to the next.
std::string boot_id();

// Nothing if that process is no slurmd.
std::optional<RunningSlurmd> slurmd_at(pid_t pid);

// If several run, this prefers the one for `node`, and then one that was started without -N. Among those it
// takes the oldest, since the others are its children.
std::optional<RunningSlurmd> find_slurmd(const std::string& node);

}  // namespace pinfold
