#pragma once

#include <span>

#include "base/ids.h"
#include "model/topology.h"

namespace pinfold {

// A topology read through slurmd's effective geometry: the map between Slurm's ids and the kernel's.
// Ids beyond the geometry map to nothing.
class Machine {
 public:
  Machine(Topology topology, const Geometry& geometry, const Numbering& numbering);

  const Topology& topology() const { return topology_; }
  const Geometry& geometry() const { return geometry_; }
  CoreSet all_cores() const { return CoreSet::first(geometry_.cores()); }

  // In thread order.
  std::span<const Cpu> cpus_of(Core core) const;
  CpuSet cpus_of(const CoreSet& cores) const;
  // The cores that have any of these CPUs.
  CoreSet cores_of(const CpuSet& cpus) const;
  CoreSet cores_of(const ThreadSet& threads) const;
  ThreadSet threads_of(const CoreSet& cores) const;
  // All cores of the node line's sockets that hold any of these.
  CoreSet whole_sockets(const CoreSet& cores) const;

  // Whether slurmd's own table (abstract thread to kernel CPU), from which task/affinity makes its
  // masks, keeps each of these cores on its CPUs.
  bool agrees_with(std::span<const Cpu> slurm_table, const CoreSet& cores) const;

 private:
  // A node line that counts CPUs by the core numbers them by the core too.
  unsigned abstract_threads_per_core() const;

  Topology topology_;
  Geometry geometry_;
  unsigned slurm_stride_;  // the distance in `topology_.cpus` that Slurm puts between two cores
  unsigned stride_;        // the same, unless that would make cores overlap
  bool by_hardware_core_;
  std::vector<Cpu> wrapped_;
};

}  // namespace pinfold
