// What the kernel enforces on the jobs of this node, whichever task plugin set it, and where their threads
// are.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "command/jobs/cgroup_values.h"
#include "command/jobs/job_search.h"
#include "model/gres.h"
#include "system/environment.h"

namespace pinfold {

// Each part is absent where it could not be determined.
struct Enforced {
  std::optional<CpuSet> cpus;
  std::optional<std::uint64_t> memory;  // bytes, or kNoLimit
  std::optional<Grants> devices;        // those that can be opened
};

// Threads that have one affinity.
struct ThreadGroup {
  CpuSet cpus;
  unsigned count = 0;
  unsigned running = 0;  // or waiting for a CPU, at the moment of the audit
};

// Adds `more` to the group that has the same affinity, or as a new group.
void add_threads(std::vector<ThreadGroup>& groups, const ThreadGroup& more);

struct RunningProcess {
  pid_t pid = 0;
  std::string name;
  uid_t user = 0;
  bool is_task = false;                        // started by slurmstepd
  std::optional<unsigned> rank{};              // from the task's environment, so only used as a label
  std::optional<std::size_t> tasks_on_node{};  // likewise; a false one can only make a nearness unknown
  pid_t parent = 0;
  bool has_children = false;
  ProcessEnvironment environment{};  // read only if its job has several GPUs; affects only a nearness
  std::vector<ThreadGroup> threads{};
  CpuSet affinity{};  // of all its threads together
  Enforced fence{};
  // On v1, the kernel moves a process up out of its job's cpuset when that loses its last CPU. This is the
  // cpuset to which it was moved, or empty.
  std::string moved_to_cpuset{};
};

struct RunningStep {
  std::string name;  // 0, batch, ...
  std::string cgroup;
  bool has_stepd = false;
  std::vector<RunningProcess> processes;
  BytesByNumaNode memory;
  std::uint64_t reclaims_at_limit = 0;

  bool started_by_srun() const { return !name.empty() && name.front() >= '0' && name.front() <= '9'; }
};

struct RunningJob {
  std::optional<std::uint32_t> id;  // unknown for what is left in a cgroup that is not named after it
  std::string cgroup;
  std::vector<RunningStep> steps;
  std::uint64_t first_stepd_start = 0;

  std::string label() const { return id ? std::to_string(*id) : cgroup; }
};

// In the order of their ids.
std::vector<RunningJob> observe_jobs(const JobSearch& search, const std::string& cgroup_root,
                                     std::span<const GresDevice> devices);

}  // namespace pinfold
