#include "system/plugin_state.h"

#include "base/text.h"
#include "system/held_file.h"

namespace pinfold {

std::string plugin_state_path(std::string_view spool_directory, std::string_view node) {
  return formatted("{}/pinfold-{}.state", spool_directory, node);
}

std::string plugin_state_text(const PluginState& state) {
  return formatted("version {}\nenforces {}\n", state.version, join(state.fences, " "));
}

// The command and the plugin may be of different releases, so lines of other kinds are passed over.
std::optional<PluginState> read_plugin_state(const std::string& path) {
  const auto text = read_held_file(path);
  if (!text) return std::nullopt;
  PluginState state;
  for (const std::string_view line : split(*text, "\n")) {
    const std::vector<std::string_view> words = split(line, " ");
    if (line.starts_with("version ")) state.version = words.back();
    if (line.starts_with("enforces ")) state.fences = {words.begin() + 1, words.end()};
  }
  return state;
}

}  // namespace pinfold
