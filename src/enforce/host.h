// Slurm as the core sees it: the shim's structs and calls, in the core's types.
#pragma once

#include <exception>
#include <string>
#include <vector>

#include "pinfold/abi.h"
#include "pinfold/plan.h"
#include "pinfold/survey.h"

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

NodeConfig node_config(const pinfold_node& node);
std::vector<Cpu> slurm_table(const pinfold_node& node);

// The GRES as Slurm has them, with the device numbers that slurmd found at its start and no places.
struct Inventory {
  std::vector<GresRecord> records;
  std::vector<GresDevice> devices;
  unsigned missing = 0;  // GRES whose File= is no device
};
Inventory take_inventory(const pinfold_host& host, const pinfold_node& node);

Grants grants_of(const pinfold_host& host, pinfold_level level, unsigned task = 0);

// Throws Error where the CPUs are no longer those that slurmd numbered.
Topology survey_topology(const pinfold_node& node);
std::string survey_key(const pinfold_node& node);

// A file of pinfold's in SlurmdSpoolDir, which several slurmd may share.
std::string spool_path(const pinfold_node& node, std::string_view suffix);

}  // namespace pinfold
