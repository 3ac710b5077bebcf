// The hardware, as plain data. It knows nothing of slurm.conf's node line.
#pragma once

#include <algorithm>
#include <compare>
#include <span>
#include <string>
#include <string_view>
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
  // More than one where CPUs= counts cores or sockets.
  unsigned threads_per_cpu() const { return std::max(1U, threads() / cpus); }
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
  unsigned id = 0;  // the kernel's
  CpuSet cpus;      // for a node without CPUs, hwloc may name those that are nearest to it
  // To each of Topology::numa_nodes, in the firmware's unit, where 10 is the node itself. None if unknown.
  std::vector<unsigned> distances{};
  bool has_memory = true;
};

struct PciFunction {
  std::string address;            // 0000:c1:00.0
  CpuSet cpus;                    // those beside it; on some boards hwloc knows more than sysfs does
  std::vector<unsigned> bridges;  // those above it, from the root down, each under a number of its own
};

// What a NIC speaks beside TCP.
enum class Fabric { none, roce, infiniband, slingshot, efa, omni_path };

// A network card, or one port of it where each is a PCI function.
struct Nic {
  PciFunction pci;
  std::string interface;         // hsn0, ib0, ens2; empty without one
  Fabric fabric = Fabric::none;  // none for iWARP, which UCX rejects
  std::string fabric_device;     // mlx5_0, cxi0; empty without one
  unsigned active_port = 1;      // the first of that device; 0 where all are down
  float gigabytes_a_second = 0;  // of its PCI link; 0 if unknown
};

// A cell is the cores that have the same socket, NUMA node and L3 cache. Each index is into a list of the
// Topology, and equals the list's size where no entry has the cores.
struct CellKey {
  std::size_t package = 0;
  std::size_t numa_node = 0;
  std::size_t cache = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the 0 of the comparison for a pointer
  auto operator<=>(const CellKey&) const = default;
};

struct Topology {
  std::vector<Cpu> cpus;            // core by core, in hwloc's logical order
  std::vector<unsigned> core_ends;  // where in `cpus` each core ends
  std::vector<CpuSet> packages;
  std::vector<NumaNode> numa_nodes;
  std::vector<CpuSet> caches;              // the CPUs of each L3 cache; none where there is no L3
  std::vector<PciFunction> pci_functions;  // but for bridges and NICs
  std::vector<Nic> nics;
  unsigned sockets = 1;  // as Slurm counts them
  CpuSet online;         // with the efficiency cores that Slurm drops

  unsigned core_count() const { return static_cast<unsigned>(core_ends.size()); }
  std::span<const Cpu> threads_of(unsigned hardware_core) const;
  // As `slurmd -C` finds it, rounding down on uneven machines.
  Geometry detected() const;
  // All CPUs of the packages that have any of these.
  CpuSet packages_of(const CpuSet& some) const;
  // The CPUs of the smallest NUMA node that has all of these, or else of their packages.
  CpuSet numa_node_of(const CpuSet& some) const;
  // The index in `numa_nodes` of a CPU's own NUMA node, or the size of that list if none has the CPU.
  std::size_t home_of(Cpu cpu) const;
  CellKey cell_of(Cpu cpu) const;
  // Between two indexes into `numa_nodes`. UINT_MAX where the firmware does not say.
  unsigned numa_distance(std::size_t from, std::size_t to) const;
  // The hardware core of each CPU, by the CPU's number.
  std::vector<unsigned> cores_by_cpu() const;
  // Null where the topology has no such function.
  const PciFunction* find_pci(std::string_view address) const;
};

}  // namespace pinfold
