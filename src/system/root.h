// The directory under which /sys, /proc and the cgroups are looked for. Only tests replace it.
#pragma once

#include <string>
#include <string_view>

namespace pinfold {

// Empty for the real root.
const std::string& system_root();
void replace_system_root(std::string directory);

// An absolute path, under that root.
std::string rooted(std::string_view path);

}  // namespace pinfold
