// The rules that find a config wrong. slurmd's log and `pinfold check` both come from them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/gres.h"
#include "model/node_config.h"
#include "rules/finding.h"

namespace pinfold {

// Fences that are switched off.
Findings check_fences(const NodeConfig& config, bool has_device_files);
Findings check_reservation(const Machine& machine, const Reservation& reservation);
// Cores= against the devices' places.
Findings check_gres_cores(const Machine& machine, const pinfold_release& release,
                          std::span<const GresDevice> devices);
Findings check_open_gpus(std::span<const Gpu> gpus, std::span<const GresDevice> devices);

// The node line against the hardware. One that gives its CPUs alone, or fewer than there are, is right.
Findings check_geometry(const Topology& topology, const CpuSet& offline, const Geometry& line,
                        bool overrides);
// The geometry that slurmd works with.
Geometry effective_geometry(const Topology& topology, const Geometry& line, bool overrides);

// The node as slurmctld has it.
struct SlurmctldNode {
  Geometry geometry;
  Reservation reservation;
};
Findings check_slurmctld(const Machine& machine, const Geometry& line, const Reservation& reservation,
                         const SlurmctldNode& controller);

// All rules that slurmd applies at its start. `has_device_files` also counts a File= that is no device.
Findings check_at_start(const Machine& machine, const NodeConfig& config, std::span<const GresDevice> devices,
                        std::span<const Gpu> gpus, bool has_device_files);

// What slurmd logs at its start: the map, what is enforced, the reservation and the devices.
std::vector<std::string> describe_node(const Machine& machine, const NodeConfig& config,
                                       std::span<const GresDevice> devices);

}  // namespace pinfold
