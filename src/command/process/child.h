// Work that may exit, crash or hang, done in a child process.
#pragma once

#include <functional>
#include <optional>
#include <string>

namespace pinfold {

inline constexpr unsigned kChildSeconds = 5;

// Runs `work` in a child process and returns what it wrote to stdout. Nothing if it fails, or takes more than
// kChildSeconds. Calls to libslurm need this, since it exits on a config that it rejects, and retries for
// minutes.
std::optional<std::string> output_of(const std::function<bool()>& work);

}  // namespace pinfold
