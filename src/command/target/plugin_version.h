// The Slurm release that a plugin was built for. It is read from the file, as a plugin loads only into a
// Slurm daemon.
#pragma once

#include <optional>
#include <string>

namespace pinfold {

inline constexpr std::size_t kLargestProgram = std::size_t{256} << 20U;

// Of the plugin that has this content.
std::optional<unsigned> plugin_version(std::string content);

// Of the plugin of that name in PluginDir.
std::optional<unsigned> plugin_version(const std::string& directories, const char* name);

}  // namespace pinfold
