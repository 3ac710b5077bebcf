// What the task plugin in a running slurmd says of itself, for `pinfold status`. The config files may have
// changed since slurmd read them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pinfold {

struct PluginState {
  std::string version;
  std::vector<std::string> fences;  // those of kFences that it enforces
};

std::string plugin_state_path(std::string_view spool_directory, std::string_view node);

// For a HeldFile.
std::string plugin_state_text(const PluginState& state);

// Nothing unless a running slurmd keeps the file.
std::optional<PluginState> read_plugin_state(const std::string& path);

}  // namespace pinfold
