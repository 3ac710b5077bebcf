// Slurm as the core sees it: the shim's structs and calls, in the core's types.
#pragma once

#include <algorithm>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include "pinfold/abi.h"
#include "plan/plan.h"

namespace pinfold {

inline std::string_view or_empty(const char* text) { return text == nullptr ? "" : text; }

inline void log(const pinfold_host& host, pinfold_severity severity, std::string_view text) {
  host.log(severity, printable(text).c_str());
}

// Runs `work` so that no exception reaches Slurm. False, after `on_error`, if it threw.
bool guarded(const auto& work, const auto& on_error) noexcept {
  try {
    try {
      work();
      return true;
    } catch (const std::exception& error) {
      on_error(error);
    }
  } catch (...) {  // out of memory even for the report
    return false;
  }
  return false;
}

// For work whose failure the caller makes up for.
bool guarded(const auto& work) noexcept {
  return guarded(work, [](const std::exception&) {});
}

// For the result of a call into Slurm.
inline void require(bool done, std::string_view what) {
  if (!done) throw Error("Slurm could not {}; slurmd's log has its error", what);
}

NodeConfig node_config(const pinfold_node& node);
std::vector<Cpu> slurm_table(const pinfold_node& node);

// Lasts until the next call.
std::span<const pinfold_device> host_devices(const pinfold_host& host, pinfold_level level,
                                             unsigned task = 0);

// The GRES as Slurm has them, with the device numbers that slurmd found at its start and no places.
struct Inventory {
  std::vector<GresRecord> records;
  std::vector<GresDevice> devices;
  unsigned missing = 0;  // GRES whose File= is no device
};
Inventory take_inventory(const pinfold_host& host, const pinfold_node& node);

Grants grants_of(const pinfold_host& host, pinfold_level level, unsigned task = 0);

}  // namespace pinfold
