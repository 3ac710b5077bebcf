// What Slurm gave each job on one node.
#pragma once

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

// For each job, a line of the fields that pinfold/slurmctld.h describes.
using JobAnswers = std::map<std::uint32_t, std::string>;

// Sends slurmctld one request for each job, or two if `with_steps` is set. Nothing if it does not answer.
// `threads_per_core` is slurmctld's count for the node.
std::optional<JobAnswers> ask_about_jobs(const std::string& slurm_conf, const std::string& node,
                                         unsigned threads_per_core, std::span<const std::uint32_t> jobs,
                                         bool with_steps);

std::optional<Allocation> allocation_in(std::string_view answer);

// The same fields from `scontrol --details show job`, for a build without Slurm's source tree. None where a
// job's name or comment imitates this node's line, or where scontrol may have cut the list of CPUs.
std::string fields_from_scontrol(std::string_view details, const std::string& node,
                                 unsigned threads_per_core);

struct GpusInUse {
  unsigned count = 0;
  IdSet<unsigned> indexes{};  // named only where gres.conf has Cores= or Type=
};

// From a node's GresUsed, such as "gpu:2" or "gpu:(null):2(IDX:0,3),nic:(null):0(IDX:N/A)".
GpusInUse gpus_in_use(std::string_view gres_used);

}  // namespace pinfold
