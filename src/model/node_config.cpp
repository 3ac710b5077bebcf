#include "model/node_config.h"

namespace pinfold {

// Slurm takes one core from each socket in turn, from the last unless the config says otherwise.
CoreSet Reservation::cores(const Machine& machine) const {
  if (!threads.empty()) return machine.cores_of(threads);
  const Geometry& geometry = machine.geometry();
  CoreSet reserved;
  if (core_count >= geometry.cores()) return reserved;  // slurmd ignores such a count
  for (unsigned turn = 0; turn < core_count; ++turn) {
    const unsigned socket = turn % geometry.sockets;
    const unsigned core = socket * geometry.cores_per_socket + turn / geometry.sockets;
    reserved.add(Core{from_first ? core : geometry.cores() - 1 - core});
  }
  return reserved;
}

std::vector<std::string> NodeConfig::fences() const {
  std::vector<std::string> names;
  if (cgroup.constrain_cores) names.emplace_back("cores");
  if (limits_memory()) names.emplace_back("memory");
  if (limits_memory() && cgroup.constrain_swap) names.emplace_back("swap");
  if (cgroup.constrain_devices) names.emplace_back("devices");
  return names;
}

}  // namespace pinfold
