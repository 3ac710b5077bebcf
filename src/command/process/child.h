// Work that may exit, crash or hang, done in a child process.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace pinfold {

// Runs `work` in a child process and returns what it wrote to stdout. Nothing where it fails, or takes
// more than a few seconds. libslurm needs this: it exits on a config that it dislikes, and retries for
// minutes.
std::optional<std::string> output_of(const std::function<bool()>& work);

// The same for a program, which is looked up in PATH and gets SLURM_CONF.
std::optional<std::string> output_of_program(std::vector<std::string> arguments,
                                             const std::string& slurm_conf);

}  // namespace pinfold
