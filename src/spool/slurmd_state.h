// The file `devices`: what the task plugin in a running slurmd tells the command. Under AutoDetect only
// slurmd knows the devices and their order, and the config files may have changed since it read them.
// It is text, with a line for each device file. It counts only while slurmd holds its write lock.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/gres.h"
#include "spool/spool.h"

namespace pinfold {

struct SlurmdState {
  std::string version;                  // of the plugin; empty before 0.2.0, which gave only the devices
  std::vector<std::string> fences;      // those of kFences that it enforces
  std::vector<GresDevice> devices;      // in Slurm's order
  std::vector<std::string> settings{};  // from settings_text
};

// Readers trust the file only while this object holds its lock. The kernel drops the lock when slurmd exits.
// It also does when slurmd executes itself again to reconfigure, since it may then load another task plugin.
class SlurmdStateKeeper {
 public:
  // Writes the file for anyone to read, unless it is in place already. Throws Error.
  void keep(const Spool& spool, const SlurmdState& state);

 private:
  std::unique_ptr<File> locked_;
  std::string text_;
};

// Nothing unless a running slurmd keeps the file, in a format that this release knows.
std::optional<SlurmdState> read_slurmd_state(const Spool& spool);

}  // namespace pinfold
