// The directory under which /sys, /proc and the cgroups are looked for. Only tests replace it.
#pragma once

#include <string>
#include <string_view>

namespace pinfold {

// Empty for the real root.
inline std::string& system_root() {
  static std::string directory;
  return directory;
}

inline void replace_system_root(std::string_view directory) { system_root() = directory; }

// An absolute path, under that root.
inline std::string rooted(std::string_view path) { return system_root() + std::string(path); }

}  // namespace pinfold
