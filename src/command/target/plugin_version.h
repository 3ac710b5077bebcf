// The Slurm release that a plugin was built for. It is read from the file, as a plugin loads only into a
// Slurm daemon.
#pragma once

#include <optional>
#include <string>

namespace pinfold {

inline constexpr std::size_t kLargestProgram = std::size_t{256} << 20U;

// `content` is the whole of the plugin's file.
std::optional<unsigned> plugin_version(std::string content);

// `directories` is the value of PluginDir.
std::optional<unsigned> plugin_version(const std::string& directories, const char* name);

}  // namespace pinfold
