// The hardware, as plain data. It knows nothing of slurm.conf's node line.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/ids.h"

namespace pinfold {

// A node line's counts. Sockets are those of all boards.
struct Geometry {
  unsigned sockets = 1;
  unsigned cores_per_socket = 1;
  unsigned threads_per_core = 1;
  unsigned cpus = 1;  // what the scheduler hands out: threads, or else cores or sockets

  unsigned cores() const { return sockets * cores_per_socket; }
  unsigned threads() const { return cores() * threads_per_core; }
  bool operator==(const Geometry&) const = default;
};

// What Slurm's release and SlurmdParameters make of the hardware.
struct Numbering {
  enum class Socket { package, l3_cache, numa_node };
  Socket socket = Socket::package;
  bool drops_efficiency_cores = false;  // from 23.02, without allow_ecores
  bool skips_unused_threads = false;  // from 23.11, a core starts at a hardware core whatever ThreadsPerCore

  bool operator==(const Numbering&) const = default;
};

struct NumaNode {
  unsigned id = 0;
  CpuSet cpus;
};

struct Topology {
  std::vector<Cpu> cpus;            // core by core, in hwloc's logical order
  std::vector<unsigned> core_ends;  // where in `cpus` each core ends
  std::vector<CpuSet> packages;
  std::vector<NumaNode> numa_nodes;
  unsigned sockets = 1;  // as Slurm counts them
  CpuSet online;         // with the efficiency cores that Slurm drops

  unsigned core_count() const { return static_cast<unsigned>(core_ends.size()); }
  std::span<const Cpu> threads_of(unsigned hardware_core) const;
  // As `slurmd -C` finds it, rounding down on uneven machines.
  Geometry detected() const;
  // All CPUs of the packages that `place` touches.
  CpuSet packages_of(const CpuSet& place) const;
  // The smallest NUMA node that holds `place`, or else its packages.
  CpuSet numa_node_of(const CpuSet& place) const;
};

}  // namespace pinfold
