// The map between Slurm's abstract ids and the kernel's CPUs.
#pragma once

#include <span>

#include "base/ids.h"
#include "model/topology.h"

namespace pinfold {

// A topology, numbered by the node line that slurmd works with. Ids beyond the geometry map to nothing.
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
  CoreSet existing(const CoreSet& cores) const { return cores & all_cores(); }
  // One where CPUs= counts cores, since an abstract CPU is then a core.
  unsigned abstract_threads_per_core() const;

  Topology topology_;
  Geometry geometry_;
  unsigned slurm_stride_;     // the distance in `topology_.cpus` that Slurm puts between two cores
  unsigned stride_;           // the same, unless that would make cores overlap
  bool by_hardware_core_;     // whether abstract core n is hardware core n
  std::vector<Cpu> wrapped_;  // `topology_.cpus` over and over, for an overbooked line
};

}  // namespace pinfold
