// How many steps and tasks have come through pinfold on this node. Each slurmstepd adds to one small file in
// slurmd's spool directory, and `pinfold metrics` reads it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace pinfold {

using Counters = std::map<std::string, std::uint64_t>;

inline constexpr const char* kStepsPlaced = "steps_placed";
inline constexpr const char* kStepsRefused = "steps_refused";
// The counter of the tasks that have this nearness to their devices.
inline std::string tasks_counter(const char* nearness) { return std::string("tasks_") + nearness; }

std::string counters_path(std::string_view spool_directory, std::string_view node);

// Both throw Error, and neither waits for more than a moment. A damaged line counts as absent.
void add_to_counters(const std::string& path, const Counters& more);
Counters read_counters(const std::string& path);

}  // namespace pinfold
