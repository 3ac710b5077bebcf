// Compares the node line with the hardware, and with slurmctld's record of the node.
#include "rules/rules.h"

namespace pinfold {
namespace {

// If a line has CPUs= alone, Slurm makes a socket of each CPU. Such a line does not describe the hardware.
bool gives_cpus_alone(const Geometry& line) {
  return line.cores_per_socket == 1 && line.threads_per_core == 1;
}

bool misdescribes(const Topology& topology, const Geometry& line) {
  const Geometry hardware = topology.detected();
  const bool uneven = hardware.threads() != hardware.cpus;
  if (gives_cpus_alone(line) || uneven) return false;
  if (line.cores() > hardware.cores() || line.threads_per_core > hardware.threads_per_core) return true;
  // The line's sockets may be parts of the hardware's, such as NUMA nodes, if they add up.
  const unsigned cores_per_package = topology.core_count() / static_cast<unsigned>(topology.packages.size());
  if (line.cores() == hardware.cores()) return cores_per_package % line.cores_per_socket != 0;
  // In a smaller line, a second socket must start where the hardware's does.
  return line.sockets > 1 && line.cores_per_socket != hardware.cores_per_socket;
}

std::string shape_text(const Geometry& geometry) {
  return formatted("{}x{}x{}", geometry.sockets, geometry.cores_per_socket, geometry.threads_per_core);
}

}  // namespace

Settings node_line_settings(const Geometry& geometry) {
  const bool counts_cores = geometry.cpus == geometry.cores();
  return {{"CPUs", std::to_string(counts_cores ? geometry.cores() : geometry.threads())},
          {"Boards", "1"},
          {"SocketsPerBoard", std::to_string(geometry.sockets)},
          {"CoresPerSocket", std::to_string(geometry.cores_per_socket)},
          {"ThreadsPerCore", std::to_string(geometry.threads_per_core)}};
}

bool hides_sockets(const Machine& machine) {
  const Geometry& line = machine.geometry();
  return line.cores_per_socket == 1 && line.sockets > machine.topology().detected().sockets;
}

Geometry effective_geometry(const Topology& topology, const Geometry& line, bool overrides) {
  if (!overrides && line.cpus > topology.cpus.size()) return topology.detected();
  return line;
}

Findings check_geometry(const Topology& topology, const CpuSet& offline, const Geometry& line,
                        bool overrides) {
  const Geometry hardware = topology.detected();
  const Settings settings = node_line_settings(hardware);
  const bool too_large = line.threads() > hardware.cpus;
  const bool one_thread_a_core = hardware.cpus == topology.core_count();
  if (too_large && one_thread_a_core && line.cores() == hardware.cpus) {
    return {
        {Code::smt_off,
         message("the line has {} threads per core, but SMT is off, so Slurm drains the node or lets jobs "
                 "share cores. Turn SMT on, or correct this node's line",
                 line.threads_per_core),
         settings}};
  }
  // With SMT off, the kernel lists the other threads of every core as offline.
  const bool only_smt_is_offline = !too_large && one_thread_a_core && offline.size() % hardware.cpus == 0;
  if (!offline.empty() && !only_smt_is_offline && line.threads() != hardware.cpus) {
    return {{Code::cpus_offline,
             message("{} offline, so jobs lose CPUs or fail", numbered_is("CPU", offline)),
             message("bring the CPUs online and restart slurmd. If they are meant to stay offline, correct "
                     "this node's line")}};
  }
  if (too_large && overrides) return {};
  if (!too_large && !misdescribes(topology, line)) return {};
  return {{Code::wrong_geometry,
           message("the line describes {} (sockets x cores x threads) and the hardware is {}, so jobs "
                   "get other cores and sockets than Slurm means, or the node drains",
                   shape_text(line), shape_text(hardware)),
           settings, error_if(too_large)}};
}

Findings check_unused_threads(const Topology& topology, const Geometry& line, const Numbering& numbering) {
  Geometry hardware = topology.detected();
  const bool has_all_cores = line.cores() == hardware.cores() && !gives_cpus_alone(line);
  if (numbering.skips_unused_threads || !has_all_cores) return {};
  if (line.threads_per_core >= hardware.threads_per_core) return {};
  if (line.threads_per_core == 1) hardware.cpus = hardware.cores();  // the remedy keeps one CPU per core
  const unsigned used_cores = line.threads() / hardware.threads_per_core;
  return {{Code::wrong_geometry,
           message("the line has ThreadsPerCore={} and the hardware has {}, so this release of "
                   "Slurm puts all jobs on the first {} of the {} cores",
                   line.threads_per_core, hardware.threads_per_core, used_cores, hardware.cores()),
           node_line_settings(hardware), Severity::warning}};
}

Findings check_slurmctld(const Machine& machine, const Geometry& line, const Reservation& reservation,
                         const SlurmctldNode& slurmctld) {
  const Geometry& theirs = slurmctld.geometry;
  if (theirs.cores() != line.cores() || theirs.threads_per_core != line.threads_per_core) {
    return {{Code::stale_geometry,
             message("slurmctld has this node as {} (sockets x cores x threads) and the line says {}, so "
                     "jobs fail or share cores",
                     shape_text(theirs), shape_text(line)),
             message("restart slurmctld")}};
  }
  const CoreSet kept = slurmctld.reservation.cores(machine);
  const CoreSet wanted = reservation.cores(machine);
  if (kept == wanted) return {};
  return {{Code::stale_reservation,
           message("slurmctld reserves cores '{}' and the line reserves '{}', so jobs lose cores or get "
                   "reserved ones",
                   kept.list(), wanted.list()),
           message("restart slurmd and then slurmctld"), Severity::warning}};
}

}  // namespace pinfold
