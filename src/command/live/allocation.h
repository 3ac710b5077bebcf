// What Slurm gave a job on one node. From 24.11 libslurm's public API has no call for a job's cores, so
// this reads `scontrol --details show job`.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/ids.h"

namespace pinfold {

struct Allocation {
  CoreSet cores;
  std::uint64_t memory_mib = 0;
  std::map<std::string, IdSet<unsigned>> gres;  // each kind's indexes; shards and mps count as their GPUs
  bool gres_known = true;
  std::map<std::string, std::string> steps;  // each step's TRES, over all of its nodes
};

// Job names and comments can imitate any line, so nothing unless exactly one speaks of this node.
// `threads_per_core` is the controller's.
std::optional<Allocation> parse_allocation(std::string_view details, const std::string& node,
                                           unsigned threads_per_core);

std::optional<Allocation> ask_allocation(const std::string& slurm_conf, std::uint32_t job,
                                         const std::string& node, unsigned threads_per_core);

}  // namespace pinfold
