#pragma once

#include <optional>
#include <string>

namespace pinfold {

// The Slurm release that a plugin in PluginDir was built for. It is read from the file, as a plugin loads
// only into a Slurm daemon.
std::optional<unsigned> plugin_version(const std::string& directories, const char* name);

}  // namespace pinfold
