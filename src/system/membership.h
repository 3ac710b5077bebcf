// Which cgroups a process is in.
#pragma once

#include <sys/types.h>
#include <array>
#include <string>
#include <string_view>

#include "pinfold/abi.h"

namespace pinfold {

const char* controller_name(pinfold_controller controller);

// Where a process is, from /proc/PID/cgroup.
class Membership {
 public:
  explicit Membership(std::string_view text);
  static Membership of(pid_t pid);

  bool v1() const { return v1_; }
  const std::string& group(pinfold_controller controller) const {
    return v1_ ? groups_.at(controller) : unified_;
  }
  bool inside(pinfold_controller controller, std::string_view ancestor) const;

 private:
  bool v1_ = false;
  std::array<std::string, 3> groups_;
  std::string unified_;
};

}  // namespace pinfold
