// A node as a step finds it: all that planning may know of it.
#pragma once

#include <vector>

#include "model/gres.h"
#include "model/machine.h"
#include "model/node_config.h"

namespace pinfold {

struct Node {
  NodeConfig config;
  Machine machine;  // as slurmd found it at its start
  // slurmd's own map from abstract thread to kernel CPU. Empty where there is no slurmd.
  std::vector<Cpu> slurmd_table{};

  CpuSet online{};    // now
  CpuSet withheld{};  // online, but kept from all jobs by a cgroup above Slurm's

  std::vector<GresDevice> devices{};     // under the numbers that their files have now
  std::vector<DeviceId> ids_at_start{};  // the numbers that slurmd found for each of them

  pinfold_settings settings{};
  bool cgroup_v1 = false;
  bool accounts_by_cgroup = false;  // jobacct_gather/cgroup, which reads each task's usage from its cgroup
  bool logs_devices = false;        // DebugFlags=Gres
};

}  // namespace pinfold
