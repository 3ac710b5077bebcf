// Which cgroups a process is in.
#pragma once

#include <sys/types.h>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "pinfold/abi.h"

namespace pinfold {

const char* controller_name(pinfold_controller controller);

// For each controller, the cgroup at the top of its mount. That is usually the root, which is written as an
// empty string. A container may mount a lower one.
using MountRoots = std::vector<std::string>;
MountRoots read_mount_roots(std::string_view mount_directory);

// The cgroups of a process, from /proc/PID/cgroup. Their paths are relative to the mount.
class Membership {
 public:
  explicit Membership(std::string_view text, const MountRoots& roots = {});
  static Membership of(pid_t pid, const MountRoots& roots);

  bool v1() const { return v1_; }
  const std::string& group(pinfold_controller controller) const { return groups_.at(controller); }
  bool inside(pinfold_controller controller, std::string_view ancestor) const;

 private:
  bool v1_ = false;
  std::array<std::string, 3> groups_;
};

}  // namespace pinfold
