// The devices that slurmd hands out, left in its spool directory for the pinfold command. Under AutoDetect
// no config file names them, and only slurmd knows their order. docs/audit.md describes the format.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "model/gres.h"

namespace pinfold {

std::string device_list_path(std::string_view spool_directory, std::string_view node);

// The list is current for as long as this holds its lock on it. The kernel drops the lock when slurmd exits,
// or when it executes itself anew to reconfigure, perhaps with another task plugin.
class DeviceListKeeper {
 public:
  // Writes the file, unless it is in place and has these devices already. Throws Error.
  void keep(const std::string& path, std::span<const GresDevice> devices);

 private:
  std::unique_ptr<File> locked_;
  std::string content_;
};

// In Slurm's order. Nothing unless a running slurmd keeps the file, in a format that this release knows.
std::optional<std::vector<GresDevice>> read_device_list(const std::string& path);

}  // namespace pinfold
