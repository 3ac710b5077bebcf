// What Slurm knows of this node, in the model's types.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model/gres.h"
#include "model/node_config.h"
#include "pinfold/abi.h"

namespace pinfold {

NodeConfig node_config(const pinfold_node& node);
std::vector<Cpu> slurmd_table(const pinfold_node& node);

// Lasts until Slurm is next asked for devices.
std::span<const pinfold_device> slurm_devices(const pinfold_host& host, pinfold_level level,
                                              unsigned task = 0);

Grants grants_in(std::span<const pinfold_device> devices);

// Whether the step's --gpu-bind or --tres-bind has this kind of binding, such as "closest".
bool binds_by(const pinfold_step& step, const char* binding);

// The node's GRES, with the device numbers that slurmd found at its start and without locations.
struct SlurmGres {
  std::vector<GresRecord> records;
  std::vector<GresDevice> devices;
  std::optional<unsigned> missing;  // as from match_records
};
SlurmGres list_slurm_gres(const pinfold_host& host, const pinfold_node& node);

}  // namespace pinfold
