// The devices that slurmd hands out, left in its spool directory for the pinfold command. Under AutoDetect
// no config file names them, and only slurmd knows their order. docs/audit.md describes the format.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/gres.h"

namespace pinfold {

std::string device_list_path(std::string_view spool_directory, std::string_view node);

// For a HeldFile.
std::string device_list_text(std::span<const GresDevice> devices);

// In Slurm's order. Nothing unless a running slurmd keeps the file, in a format that this release knows.
std::optional<std::vector<GresDevice>> read_device_list(const std::string& path);

}  // namespace pinfold
