// What the cgroups of a process enforce on it and account to it, on v1 and v2.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/ids.h"
#include "system/membership.h"

namespace pinfold {

inline constexpr std::uint64_t kNoLimit = UINT64_MAX;

using BytesByNumaNode = std::map<unsigned, std::uint64_t>;

// Reads each file once, however many processes share the group. A result is absent if neither the process's
// group nor any above it has the file.
class CgroupValues {
 public:
  explicit CgroupValues(std::string cgroup_root) : root_(std::move(cgroup_root)) {}

  std::optional<CpuSet> cpus(const Membership& membership);
  // The lowest limit of the process's group and those above it, in bytes, or kNoLimit.
  std::optional<std::uint64_t> memory_limit(const Membership& membership);
  // How often the kernel has had to reclaim memory at a limit. It is 0 unless the group is still near that
  // limit.
  std::uint64_t reclaims_at_limit(const Membership& membership);
  // The anonymous memory of the step that the process is in. Empty where its step has no memory cgroup.
  BytesByNumaNode step_memory(const Membership& membership);

 private:
  const std::optional<std::string>& value(const Membership& membership, pinfold_controller controller,
                                          const std::string& group, const char* file);

  std::string root_;
  std::map<std::string, std::optional<std::string>> values_;  // by path
};

}  // namespace pinfold
