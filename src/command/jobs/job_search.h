// Which jobs and steps are on this node, and which processes are theirs. A step's processes are those in its
// cgroups, and those below its slurmstepd wherever they are.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "command/process/processes.h"

namespace pinfold {

// The name of the child that tests a job's devices. On v1 it is in the job's cgroup for a moment.
inline constexpr const char* kProbeName = "pinfold-probe";

struct FoundStep {
  std::string cgroup;  // empty where it has none; on v1, one of several
  bool has_stepd = false;
  std::set<pid_t> pids;  // living, and without slurmstepd
};

struct FoundJob {
  std::optional<std::uint32_t> id;  // unknown for what is left in a cgroup that is not named after it
  std::string cgroup;
  std::map<std::string, FoundStep> steps;        // by name: 0, batch, ...
  std::uint64_t first_stepd_start = UINT64_MAX;  // of its oldest slurmstepd, in ticks since boot
};

struct JobSearch {
  Processes processes;
  std::set<pid_t> stepds;
  std::map<std::string, FoundJob> jobs;  // by the name of their cgroup
  // /proc hides other users' processes from this one. Every step is then taken to have its slurmstepd.
  bool partly_hidden = false;
};

// A step that is just starting or ending can seem to have lost its slurmstepd. If any does, this looks again
// a second later, and reports the loss only if both looks agree.
JobSearch search_jobs(const std::string& cgroup_root, const std::string& node);

}  // namespace pinfold
