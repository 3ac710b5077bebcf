// The rules that find a config wrong. slurmd's log and `pinfold check` both come from them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pinfold/node.h"

namespace pinfold {

struct Finding {
  enum class About { task_plugin, select_parameters, node_line, cgroup_conf, gres_conf, system };

  std::string code;  // stable, for scripts
  About about = About::system;
  std::string text;                               // what is wrong, and what it does to jobs
  std::string remedy;                             // the right setting as Key=value, or else a sentence
  std::optional<unsigned> record = std::nullopt;  // the line of gres.conf
};

using Findings = std::vector<Finding>;

// Fences that are switched off.
Findings check_fences(const NodeConfig& config, bool has_device_files);
Findings check_reservation(const Machine& machine, const Reservation& reservation);
// Cores= against the devices' places.
Findings check_gres_cores(const Machine& machine, std::span<const GresDevice> devices);
// GPUs on the bus that no device file leads to.
Findings check_open_gpus(std::span<const Place> gpus, std::span<const GresDevice> devices);

// What slurmd logs at its start: the map, what is enforced, the reservation and the devices.
std::vector<std::string> describe_node(const Machine& machine, const NodeConfig& config,
                                       std::span<const GresDevice> devices);

}  // namespace pinfold
