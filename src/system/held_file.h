// A file that is true only for as long as the slurmd that wrote it runs. slurmd holds a lock on it, which the
// kernel drops when slurmd exits, or when it executes itself anew to reconfigure, perhaps with another task
// plugin.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/files.h"

namespace pinfold {

class HeldFile {
 public:
  // Writes the file for anyone to read, unless it is in place with this content already. Throws Error.
  void keep(const std::string& path, std::string content);

 private:
  std::unique_ptr<File> locked_;
  std::string content_;
};

// Nothing unless a running process holds the file.
std::optional<std::string> read_held_file(const std::string& path);

}  // namespace pinfold
