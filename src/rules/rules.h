// The rules that slurmd applies at its start, and that `pinfold check` applies too.
#pragma once

#include "model/gres.h"
#include "model/node_config.h"
#include "rules/finding.h"

namespace pinfold {

// Finds the fences that the config switches off.
Findings check_fences(const NodeConfig& config, bool has_device_files);
// Advice on a CpuSpecList= that may be meant in the kernel's numbers.
Findings check_reservation(const Machine& machine, const Reservation& reservation);

// Whether slurmctld accepts a node that registers with this Cores=.
bool slurm_takes_cores(const Machine& machine, const pinfold_release& release, const CoreSet& cores);
// Whether Slurm treats each core or thread as a socket, as it does for a node line with CPUs= alone.
bool hides_sockets(const Machine& machine);
// The Cores= to write for a device. If its location is unknown, this is its present Cores=, changed just
// enough for Slurm to accept it. Empty if the node line hides the sockets, so that Slurm would accept only
// one core.
CoreSet cores_to_write(const Machine& machine, const pinfold_release& release, const GresDevice& device);
// Compares Cores= with the devices' locations and with the sockets.
Findings check_gres_cores(const Machine& machine, const pinfold_release& release,
                          std::span<const GresDevice> devices, bool locations_are_guessed = false);
Findings check_open_gpus(std::span<const PciGpu> gpus, std::span<const GresDevice> devices);

Settings node_line_settings(const Geometry& geometry);

// Compares the node line with the hardware. A line may give CPUs= alone, or fewer CPUs than there are.
// `overrides` is config_overrides of SlurmdParameters.
Findings check_geometry(const Topology& topology, const CpuSet& offline, const Geometry& line,
                        bool overrides);
// Finds a ThreadsPerCore= that is lower than the hardware's. Slurm before 23.11 then leaves some cores idle.
Findings check_unused_threads(const Topology& topology, const Geometry& line, const Numbering& numbering);
// The geometry that slurmd numbers its CPUs by.
Geometry effective_geometry(const Topology& topology, const Geometry& line, bool overrides);

// The node as slurmctld has it.
struct SlurmctldNode {
  Geometry geometry;
  Reservation reservation;
  std::string gres_used{};  // as in `scontrol --details show node`
  // The sockets that have GPUs. Empty if gres.conf has no Cores=, and unknown until the node has registered.
  std::optional<IdSet<unsigned>> gpu_sockets{};
};
Findings check_slurmctld(const Machine& machine, const Geometry& line, const Reservation& reservation,
                         const SlurmctldNode& slurmctld);

// The errors and warnings that slurmd logs at its start. `has_device_files` is true if gres.conf has any
// File=, even one that is not a device.
Findings check_at_start(const Machine& machine, const NodeConfig& config, std::span<const GresDevice> devices,
                        std::span<const PciGpu> gpus, bool has_device_files);

// The rest of what slurmd logs at its start: the fences, the map of cores, the reservation and the devices.
std::vector<std::string> describe_node(const Machine& machine, const NodeConfig& config,
                                       std::span<const GresDevice> devices);

}  // namespace pinfold
