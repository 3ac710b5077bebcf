// The node line against the hardware and against the controller.
#include "rules/rules.h"

namespace pinfold {
namespace {

std::string shape(const Geometry& geometry) {
  return formatted("{}x{}x{}", geometry.sockets, geometry.cores_per_socket, geometry.threads_per_core);
}

std::string settings(const Geometry& geometry) {
  return formatted("CPUs={} Boards=1 SocketsPerBoard={} CoresPerSocket={} ThreadsPerCore={}",
                   geometry.threads(), geometry.sockets, geometry.cores_per_socket,
                   geometry.threads_per_core);
}

// Slurm makes sockets of a CPU count that stands alone, and those claim nothing about the hardware.
bool misdescribes(const Topology& topology, const Geometry& line) {
  const Geometry hardware = topology.detected();
  const bool uneven = hardware.threads() != hardware.cpus;
  if (line.cores_per_socket == 1 && line.threads_per_core == 1) return false;
  if (uneven) return false;
  if (line.cores() > hardware.cores() || line.threads_per_core > hardware.threads_per_core) return true;
  const unsigned package = topology.core_count() / static_cast<unsigned>(topology.packages.size());
  // The line's sockets may be parts of the hardware's, such as NUMA nodes, if they add up.
  if (line.cores() == hardware.cores()) return package % line.cores_per_socket != 0;
  // In a smaller line, a second socket must start where the hardware's does.
  return line.sockets > 1 && line.cores_per_socket != hardware.cores_per_socket;
}

}  // namespace

Geometry effective_geometry(const Topology& topology, const Geometry& line, bool overrides) {
  return !overrides && line.cpus > topology.cpus.size() ? topology.detected() : line;
}

Findings check_geometry(const Topology& topology, const CpuSet& offline, const Geometry& line,
                        bool overrides) {
  const Geometry hardware = topology.detected();
  const bool too_large = line.threads() > hardware.cpus;
  const bool one_thread = hardware.cpus == topology.core_count();
  const bool smt_off =
      one_thread && (too_large ? line.threads() % hardware.cpus == 0 && line.cores() == hardware.cpus
                               : offline.size() % hardware.cpus == 0);
  if (too_large && smt_off) {
    return {{"smt-off", Finding::About::node_line,
             message("the line has {} threads a core, but SMT is off, so Slurm drains the node or lets jobs "
                     "share cores",
                     line.threads_per_core),
             settings(hardware)}};
  }
  if (!offline.empty() && !smt_off && line.threads() != hardware.cpus) {
    return {{"cpus-offline", Finding::About::node_line,
             message("CPUs {} are offline, so jobs that are given them lose CPUs or fail", offline.list()),
             message("bring them online and restart slurmd, or give the node {}", settings(hardware))}};
  }
  if (too_large && overrides) return {};
  if (too_large || misdescribes(topology, line)) {
    return {{"wrong-geometry", Finding::About::node_line,
             message("the line describes {} (sockets x cores x threads) and the hardware is {}, so jobs get "
                     "other cores and sockets than Slurm means, or the node drains",
                     shape(line), shape(hardware)),
             settings(hardware)}};
  }
  return {};
}

Findings check_slurmctld(const Machine& machine, const Geometry& line, const Reservation& reservation,
                         const SlurmctldNode& controller) {
  const Geometry& theirs = controller.geometry;
  if (theirs.cores() != line.cores() || theirs.threads_per_core != line.threads_per_core) {
    return {{"stale-geometry", Finding::About::node_line,
             message("slurmctld has this node as {} (sockets x cores x threads) and the line says {}, so "
                     "jobs fail or share cores",
                     shape(theirs), shape(line)),
             message("restart slurmctld")}};
  }
  const CoreSet kept = controller.reservation.cores(machine);
  const CoreSet wanted = reservation.cores(machine);
  if (kept == wanted) return {};
  return {{"stale-reservation", Finding::About::node_line,
           message("slurmctld reserves cores '{}' and the line reserves '{}', so jobs lose cores or get "
                   "reserved ones",
                   kept.list(), wanted.list()),
           message("restart slurmd and then slurmctld")}};
}

}  // namespace pinfold
