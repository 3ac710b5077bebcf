// The rules that find a config wrong. slurmd's log and `pinfold check` both come from them.
#pragma once

#include "model/gres.h"
#include "model/node_config.h"
#include "rules/finding.h"

namespace pinfold {

// Fences that are switched off.
Findings check_fences(const NodeConfig& config, bool has_device_files);
// Advice on a CpuSpecList= that may be meant in the kernel's numbers.
Findings check_reservation(const Machine& machine, const Reservation& reservation);

// Whether slurmctld takes this Cores= from a node.
bool slurm_takes_cores(const Machine& machine, const pinfold_release& release, const CoreSet& cores);
// Whether Slurm takes each core or thread for a socket, as it does for a node line with CPUs= alone.
bool hides_sockets(const Machine& machine);
// The Cores= to write for a device. Where its location is unknown, the nearest to its own that Slurm takes.
// Empty where the node line hides the sockets, and Slurm would take only one core.
CoreSet cores_to_write(const Machine& machine, const pinfold_release& release, const GresDevice& device);
// Cores= against the devices' locations and against the sockets.
Findings check_gres_cores(const Machine& machine, const pinfold_release& release,
                          std::span<const GresDevice> devices, bool locations_are_guessed = false);
Findings check_open_gpus(std::span<const PciGpu> gpus, std::span<const GresDevice> devices);

Settings node_line_settings(const Geometry& geometry);

// The node line against the hardware. One that gives its CPUs alone, or fewer than there are, is right.
Findings check_geometry(const Topology& topology, const CpuSet& offline, const Geometry& line,
                        bool overrides);
// A line that has fewer threads a core than the hardware, under a release that does not skip the rest.
Findings check_unused_threads(const Topology& topology, const Geometry& line, const Numbering& numbering);
// The geometry that slurmd numbers its CPUs by.
Geometry effective_geometry(const Topology& topology, const Geometry& line, bool overrides);

// The node as slurmctld has it.
struct SlurmctldNode {
  Geometry geometry;
  Reservation reservation;
  std::string gres_used{};  // as in `scontrol --details show node`
  // The sockets that have GPUs, which are none without Cores=. Unknown unless the node has registered.
  std::optional<IdSet<unsigned>> gpu_sockets{};
};
Findings check_slurmctld(const Machine& machine, const Geometry& line, const Reservation& reservation,
                         const SlurmctldNode& slurmctld);

// The errors and warnings that slurmd logs at its start. `has_device_files` also counts a File= that is no
// device.
Findings check_at_start(const Machine& machine, const NodeConfig& config, std::span<const GresDevice> devices,
                        std::span<const PciGpu> gpus, bool has_device_files);

// What else it logs: the map, what is enforced, the reservation and the devices.
std::vector<std::string> describe_node(const Machine& machine, const NodeConfig& config,
                                       std::span<const GresDevice> devices);

}  // namespace pinfold
