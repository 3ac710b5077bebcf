// The rules that find a config wrong. slurmd's log and `pinfold check` both come from them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pinfold/node.h"

namespace pinfold {

struct Finding {
  enum class About { slurm_conf, node_line, cgroup_conf, gres_conf };

  std::string code;  // stable, for scripts
  About about = About::slurm_conf;
  std::string text;                               // what is wrong, and what it does to jobs
  std::string remedy;                             // the right settings, as Key=value, or what else to do
  std::optional<unsigned> record = std::nullopt;  // the line of gres.conf

  bool remedy_is_setting() const { return remedy.find('=') < remedy.find(' '); }
};

using Findings = std::vector<Finding>;

// Fences that are switched off.
Findings check_fences(const NodeConfig& config, bool has_device_files);
Findings check_reservation(const Machine& machine, const Reservation& reservation);
// Cores= against the devices' places.
Findings check_gres_cores(const Machine& machine, const pinfold_release& release,
                          std::span<const GresDevice> devices);
// GPUs on the bus that no device file leads to.
std::vector<Gpu> unlisted_gpus(std::span<const Gpu> gpus, std::span<const GresDevice> devices);
Findings check_open_gpus(std::span<const Gpu> gpus, std::span<const GresDevice> devices);

// The node line against the hardware. One that gives its CPUs alone, or fewer than there are, is right.
Findings check_geometry(const Topology& topology, const CpuSet& offline, const Geometry& line,
                        bool overrides);
// The geometry that slurmd works with.
Geometry effective_geometry(const Topology& topology, const Geometry& line, bool overrides);

// The node as slurmctld has it.
struct ControllerNode {
  Geometry geometry;
  Reservation reservation;
};
Findings check_controller(const Machine& machine, const Geometry& line, const Reservation& reservation,
                          const ControllerNode& controller);

// What slurmd logs at its start: the map, what is enforced, the reservation and the devices.
std::vector<std::string> describe_node(const Machine& machine, const NodeConfig& config,
                                       std::span<const GresDevice> devices);

}  // namespace pinfold
