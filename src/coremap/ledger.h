// What a node remembers about who has which core. It is a guide: keeper.h says what makes sharing safe.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "coremap/core_map.h"
#include "model/gres.h"

namespace pinfold {

// choose-cores=
enum class CoreChoice { off, socket, node };
const char* core_choice_name(CoreChoice choice);

// What in a node's config can stand in the way.
struct CoreChoiceLimits {
  bool constrains_cores = true;
  bool affinity_runs_first = false;  // on 22.05, by the order in TaskPlugin
  bool has_whole_cores = true;       // false where the node line gives CPUs= alone
  bool schedules_sockets = false;    // CR_Socket
  bool enforces_binding_by_default = false;
};

// What takes effect of a setting, and a sentence on why if that is less.
std::pair<CoreChoice, std::string> allowed_core_choice(CoreChoice setting, const CoreChoiceLimits& limits);

// Only slurmd decides this. Steps follow what it wrote, even if plugstack.conf has changed since.
struct CorePolicy {
  CoreChoice setting = CoreChoice::off;
  CoreChoice in_effect = CoreChoice::off;
  std::string restriction{};  // why those two differ
  CoreSet movable{};          // the cores that are alike, and for any job

  bool operator==(const CorePolicy&) const = default;
};

// How long a claim waits for its step. A prolog may take longer, which costs that job only its first choice.
inline constexpr std::chrono::seconds kClaimLifetime{120};

struct CoreClaim {
  std::uint32_t job_id = 0;
  CorePairs pairs{};
  Grants grants{};       // empty if unknown
  std::string cgroup{};  // the job's directory, from its first step on
  // Before that, the time since boot at which the claim lapses.
  std::chrono::seconds until{};

  // One that lapses too far ahead is from before a reboot.
  bool awaits_step(std::chrono::seconds now) const { return now < until && until <= now + kClaimLifetime; }
  bool operator==(const CoreClaim&) const = default;
};

struct CoreLedger : CorePolicy {
  CoreMap map{};
  std::vector<CoreClaim> jobs{};
  std::string doubt{};  // why the latest job got no swaps

  bool has_moved_jobs() const;
  // Whether task/cgroup, which knows no map, could start jobs beside `jobs`, now and later.
  bool roll_back_is_safe() const { return in_effect == CoreChoice::off && !has_moved_jobs(); }
  bool operator==(const CoreLedger&) const = default;
};

// "JOB PAIRS GRANTS", in three words, as the spool and the cgroups keep it.
std::string claim_text(const CoreClaim& claim);
// From the first three. Throws Error.
CoreClaim parse_claim(std::span<const std::string_view> words);

}  // namespace pinfold
