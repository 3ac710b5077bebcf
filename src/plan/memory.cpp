// The arithmetic equals task/cgroup's to the byte: each new step rewrites its job's limits, whichever
// plugin set them.
#include <algorithm>

#include "plan/memory.h"

namespace pinfold {
namespace {

constexpr std::uint64_t kMib = 1 << 20;

std::uint64_t share(std::uint64_t bytes, float percent) {
  const double part = static_cast<double>(bytes) * (percent / 100.0);
  return static_cast<std::uint64_t>(std::clamp(part, 0.0, 0x1p62));
}

// The floor wins over a lower ceiling only for a value below it.
std::uint64_t bounded(std::uint64_t value, std::uint64_t floor, std::uint64_t ceiling) {
  return value < floor ? floor : std::min(value, ceiling);
}

std::uint64_t kernel_limit(const CgroupConfig& cgroup, std::uint64_t hard) {
  const std::uint64_t ceiling = share(hard, cgroup.max_kmem_percent);
  const std::uint64_t wanted =
      cgroup.allowed_kmem_bytes < 0 ? hard : static_cast<std::uint64_t>(cgroup.allowed_kmem_bytes);
  return wanted > ceiling ? ceiling : std::max(wanted, cgroup.min_kmem_mib * kMib);
}

}  // namespace

pinfold_memory_limits memory_limits(const NodeConfig& config, std::uint64_t allocated_mib) {
  const CgroupConfig& cgroup = config.cgroup;
  const std::uint64_t node = config.memory_mib * kMib;
  const std::uint64_t allocated = allocated_mib == 0 ? node : allocated_mib * kMib;
  const std::uint64_t floor = cgroup.min_ram_mib * kMib;
  const std::uint64_t ceiling = share(node, cgroup.max_ram_percent);
  const bool scaled = cgroup.constrain_ram && allocated_mib != 0;

  const std::uint64_t ram =
      bounded(scaled ? share(allocated, cgroup.allowed_ram_percent) : allocated, floor, ceiling);
  const std::uint64_t with_swap = bounded(ram + share(allocated, cgroup.allowed_swap_percent), floor,
                                          ceiling + share(node, cgroup.max_swap_percent));
  const std::uint64_t hard = cgroup.constrain_ram ? ram : with_swap;
  return {.hard = hard,
          .soft = std::min(bounded(allocated, floor, ceiling), ram),
          .with_swap = cgroup.constrain_swap ? std::max(with_swap, hard) : PINFOLD_UNSET,
          .kernel = cgroup.constrain_kmem ? kernel_limit(cgroup, hard) : PINFOLD_UNSET,
          .swappiness = cgroup.constrain_swap ? cgroup.swappiness : PINFOLD_UNSET};
}

// The job's limit covers slurmstepd, which the kernel may not kill: starved, it dies without a word to
// the controller, and the job stays RUNNING.
pinfold_memory_limits job_memory_limits(const NodeConfig& config, std::uint64_t allocated_mib) {
  constexpr std::uint64_t kLeastMib = 2;
  const pinfold_memory_limits limits = memory_limits(config, allocated_mib);
  if (limits.hard < kLeastMib * kMib) {
    throw Error("no task can start in a job with less than {} MiB of memory: ask for more", kLeastMib);
  }
  return limits;
}

}  // namespace pinfold
