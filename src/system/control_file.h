// One control file of a cgroup that Slurm has made. pinfold makes and removes no cgroup itself.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "pinfold/abi.h"

namespace pinfold {

struct CgroupMount {
  std::string directory;  // /sys/fs/cgroup; v1 has a directory for each controller in it
  bool v1 = false;
};

// Each method throws an Error with the file and the reason.
struct ControlFile {
  const CgroupMount& mount;
  pinfold_controller controller;
  std::string group;  // as in /proc/PID/cgroup
  std::string name;

  // The build takes this from control_file_libcgroup.cpp or from control_file_plain.cpp.
  void write(const std::string& value) const;
  // Reads the file directly, so that a write is never checked by the library that made it.
  std::string read_all() const;

  // The first line, or what follows `key` on the first line that starts with it. Empty without one.
  std::string read(std::string_view key = "") const;
  // "max" reads as the largest number.
  std::uint64_t read_number(std::string_view key = "") const;
  std::string path() const;
  // For messages.
  std::string label() const { return group + "/" + name; }
};

}  // namespace pinfold
