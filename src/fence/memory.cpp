// The arithmetic equals task/cgroup's to the byte: each new step rewrites its job's limits, whichever
// plugin set them.
#include "fence/memory.h"

#include <algorithm>

namespace pinfold {
namespace {

constexpr std::uint64_t kMib = 1 << 20;

std::uint64_t share(std::uint64_t bytes, float percent) {
  const double part = static_cast<double>(bytes) * (percent / 100.0);
  return static_cast<std::uint64_t>(std::clamp(part, 0.0, 0x1p62));
}

// Not std::clamp: a site can set the floor above the ceiling.
std::uint64_t bounded(std::uint64_t value, std::uint64_t floor, std::uint64_t ceiling) {
  if (value < floor) return floor;
  return std::min(value, ceiling);
}

std::uint64_t kernel_limit(const CgroupConfig& cgroup, std::uint64_t hard) {
  const std::uint64_t ceiling = share(hard, cgroup.max_kmem_percent);
  std::uint64_t wanted = hard;
  if (cgroup.allowed_kmem_bytes >= 0) wanted = static_cast<std::uint64_t>(cgroup.allowed_kmem_bytes);
  if (wanted > ceiling) return ceiling;
  return std::max(wanted, cgroup.min_kmem_mib * kMib);
}

}  // namespace

pinfold_memory_limits memory_limits(const NodeConfig& config, std::uint64_t allocated_mib) {
  const CgroupConfig& cgroup = config.cgroup;
  const std::uint64_t node = config.memory_mib * kMib;
  const std::uint64_t allocated = allocated_mib == 0 ? node : allocated_mib * kMib;
  const std::uint64_t floor = cgroup.min_ram_mib * kMib;
  const std::uint64_t ceiling = share(node, cgroup.max_ram_percent);

  std::uint64_t ram = allocated;
  if (cgroup.constrain_ram && allocated_mib != 0) ram = share(allocated, cgroup.allowed_ram_percent);
  ram = bounded(ram, floor, ceiling);

  const std::uint64_t swap = share(allocated, cgroup.allowed_swap_percent);
  const std::uint64_t swap_ceiling = share(node, cgroup.max_swap_percent);
  const std::uint64_t with_swap = bounded(ram + swap, floor, ceiling + swap_ceiling);

  pinfold_memory_limits limits{};
  limits.hard = cgroup.constrain_ram ? ram : with_swap;
  limits.soft = std::min(bounded(allocated, floor, ceiling), ram);
  limits.with_swap = limits.swappiness = limits.kernel = PINFOLD_UNSET;
  if (cgroup.constrain_swap) {
    limits.with_swap = std::max(with_swap, limits.hard);
    limits.swappiness = cgroup.swappiness;
  }
  if (cgroup.constrain_kmem) limits.kernel = kernel_limit(cgroup, limits.hard);
  return limits;
}

// The job's limit also covers slurmstepd. Without memory it dies before it can tell slurmctld, and the job
// would stay RUNNING.
pinfold_memory_limits job_memory_limits(const NodeConfig& config, std::uint64_t allocated_mib) {
  constexpr std::uint64_t kLeastMib = 2;
  const pinfold_memory_limits limits = memory_limits(config, allocated_mib);
  if (limits.hard < kLeastMib * kMib) {
    throw Error("no task can start in a job with less than {} MiB of memory: ask for more", kLeastMib);
  }
  return limits;
}

}  // namespace pinfold
