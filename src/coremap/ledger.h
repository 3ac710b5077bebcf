// The ledger has the setting and a copy of each job's pairs, for readers that cannot see the records on the
// cgroups. Jobs are kept apart without it, as keeper.h describes.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "coremap/core_map.h"
#include "model/gres.h"
#include "pinfold/settings.h"

namespace pinfold {

// choose-cores=
enum class CoreChoice { off = PINFOLD_CORES_OFF, socket = PINFOLD_CORES_SOCKET, node = PINFOLD_CORES_NODE };
inline const char* core_choice_name(CoreChoice choice) { return kPinfoldCoreChoices[number(choice)]; }

// What in a node's config can stand in the way.
struct CoreChoiceLimits {
  bool constrains_cores = true;
  bool affinity_runs_first = false;  // on 22.05, by the order in TaskPlugin
  bool has_whole_cores = true;       // false where the node line gives CPUs= alone
  bool schedules_sockets = false;    // CR_Socket
  bool enforces_binding_by_default = false;
};

// The value that takes effect and, if that is weaker than the setting, a sentence that says why.
std::pair<CoreChoice, std::string> allowed_core_choice(CoreChoice setting, const CoreChoiceLimits& limits);

// Only slurmd decides this. Steps follow what it wrote, even if plugstack.conf has changed since.
struct CorePolicy {
  CoreChoice setting = CoreChoice::off;
  CoreChoice in_effect = CoreChoice::off;
  std::string restriction{};  // why those two differ
  CoreSet movable{};          // the cores that the chooser may swap for each other

  bool operator==(const CorePolicy&) const = default;
};

// What a job has on the node.
struct JobCores {
  std::uint32_t job_id = 0;
  CorePairs pairs{};
  Grants grants{};       // empty if unknown
  std::string cgroup{};  // the job's directory

  bool operator==(const JobCores&) const = default;
};

struct CoreLedger : CorePolicy {
  std::vector<JobCores> jobs{};
  std::string doubt{};  // why nothing was chosen for the latest job

  // Null if there is none. A requeued job keeps its id, so the cores must be the same too.
  const JobCores* find(std::uint32_t job_id, const CoreSet& abstract) const;
  std::set<std::uint32_t> moved_jobs() const;
  // Whether task/cgroup, which knows nothing of moved cores, could safely take over the node.
  bool roll_back_is_safe() const { return in_effect == CoreChoice::off && moved_jobs().empty(); }
  bool operator==(const CoreLedger&) const = default;
};

// "JOB PAIRS GRANTS", in three fields, as the spool and the cgroups keep it.
std::string job_cores_text(const JobCores& held);
// Reads the first three fields. Throws Error.
JobCores parse_job_cores(std::span<const std::string_view> fields);

}  // namespace pinfold
