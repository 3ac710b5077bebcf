// What a step gets: CPUs, memory limits and device rules. Nothing here does I/O.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/gres.h"
#include "model/node_config.h"
#include "plan/memory.h"

namespace pinfold {

// A lasting fault of the node, which drains it. Any other Error only fails the step.
class NodeFault : public Error {
 public:
  using Error::Error;
};

struct Request {
  pinfold_step_kind kind = PINFOLD_TASKS;
  CoreSet job_cores;
  CoreSet step_cores;
  unsigned slurmctld_cores = 0;  // 0 where unknown
  bool own_core_spec = false;
  unsigned tasks = 1;
  unsigned cpus_per_task = 1;
  std::vector<CpuSet> masks;     // task/affinity's, dealt to the tasks in turn; none where it has none
  bool masks_are_users = false;  // written out in kernel numbers, by map_cpu or mask_cpu
};

struct CpuPlan {
  CpuSet job;
  CpuSet step;
  std::vector<CpuSet> masks;          // as in Request, and inside `step`
  std::vector<std::string> warnings;  // for the log and the user
  std::vector<std::string> notes;     // for the log
};

// `online` is now; the machine is as slurmd found it at its start. `slurm_table` is as in
// Machine::agrees_with. Throws NodeFault.
CpuPlan plan_cpus(const Machine& machine, const NodeConfig& config, const Request& request,
                  const CpuSet& online, std::span<const Cpu> slurm_table);

// A step's cpu_bind string. None where task/affinity will not use it, or would reject it.
std::vector<CpuSet> parse_masks(pinfold_cpu_bind kind, std::string_view text);
std::string print_masks(std::span<const CpuSet> masks);

struct DeviceRule {
  std::string path;
  DeviceId id;
  bool allowed = false;

  bool operator==(const DeviceRule&) const = default;
};

// `devices` have today's numbers, and `known_ids` are those that slurmd found at its start.
std::vector<DeviceRule> plan_devices(std::span<const GresDevice> devices, std::span<const DeviceId> known_ids,
                                     const Grants& grants);

}  // namespace pinfold
