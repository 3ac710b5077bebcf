// What Slurm gave each job on one node.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/ids.h"

namespace pinfold {

// The indexes of each kind of GRES. Shards and mps count as their GPUs.
using GresIndexes = std::map<std::string, IdSet<unsigned>>;

struct Allocation {
  CoreSet cores;
  std::uint64_t memory_mib = 0;       // 0 where Slurm does not schedule memory
  std::optional<GresIndexes> gres{};  // absent where Slurm does not say which
  unsigned cpus = 0;                  // as Slurm counts them
};

// A job as slurmctld knows it.
struct JobRecord {
  uid_t user = 0;
  std::string alias;  // 12_3 for a task of an array, 12+1 for a part of a heterogeneous job
  std::optional<Allocation> allocation;
  std::map<std::string, std::string> step_tres;  // of each step that srun started, over all of its nodes
};

using JobRecords = std::map<std::uint32_t, JobRecord>;

// Leaves out a job that has ended, or that slurmctld hides from this user. `threads_per_core` is slurmctld's.
JobRecords ask_job_records(const std::string& slurm_conf, const std::string& node, unsigned threads_per_core,
                           std::span<const std::uint32_t> jobs);

// Reads what the calls of pinfold/allocations.h print.
JobRecords parse_job_records(std::string_view lines);

// Reads `scontrol --details show job`, for a build that cannot read slurmctld's record itself. Nothing where
// a job's name or comment imitates this node's line, or where scontrol may have cut the list of CPUs.
std::optional<Allocation> parse_scontrol_details(std::string_view details, const std::string& node,
                                                 unsigned threads_per_core);

}  // namespace pinfold
