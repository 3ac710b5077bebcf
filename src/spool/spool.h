// pinfold's files in SlurmdSpoolDir. Only this folder names, reads or writes them.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "base/files.h"

namespace pinfold {

struct Spool {
  std::string directory;
  std::string node;  // part of each file's name, since several slurmd may share the directory

  // pinfold-NODE.KIND
  std::string path(const char* kind) const;
  // The NODE of such a file's name. Nothing for any other name.
  static std::optional<std::string> node_of(std::string_view file_name, const char* kind);
};

// Locks a range of bytes until the file is closed. Throws Error after `patience`, since the process that has
// the lock may be stopped. Use it only on files that users cannot open, or they could hold the lock.
void lock_range(const File& file, off_t start, off_t size, std::chrono::milliseconds patience);

}  // namespace pinfold
