// Control files of the cgroups that Slurm has made. pinfold never makes or removes one with libcgroup,
// which deletes the existing group when a creation fails.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "pinfold/abi.h"
#include "system/membership.h"

namespace pinfold {

struct ControlFile {
  pinfold_controller controller;
  std::string group;
  std::string name;

  std::vector<std::string> lines() const;
  // The first line, or what follows `key` on the first line that starts with it. Empty without one.
  std::string read(std::string_view key = "") const;
  // "max" is the largest number.
  std::uint64_t read_number(std::string_view key = "") const;
  void write(const std::string& value) const;
};

}  // namespace pinfold
