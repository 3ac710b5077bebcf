#include "system/root.h"

#include <utility>

namespace pinfold {

namespace {

std::string& root_directory() {
  static std::string directory;
  return directory;
}

}  // namespace

const std::string& system_root() { return root_directory(); }

void replace_system_root(std::string directory) { root_directory() = std::move(directory); }

std::string rooted(std::string_view path) { return root_directory() + std::string(path); }

}  // namespace pinfold
