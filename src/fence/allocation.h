// What the scheduler has given a step on this node: all that a fence is made from.
#pragma once

#include <cstdint>
#include <vector>

#include "model/gres.h"
#include "pinfold/abi.h"

namespace pinfold {

// How Slurm divides a step's devices among its tasks.
enum class DeviceBinding {
  none,          // all tasks have all of them
  by_rank,       // as with --gpus-per-task or map_gpu; Slurm can tell before the tasks exist
  follows_cpus,  // as with closest; Slurm can tell only once each task has its affinity
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): a step has one, so the order is the reader's
struct StepAllocation {
  pinfold_step_kind kind = PINFOLD_TASKS;
  unsigned tasks = 1;
  unsigned cpus_per_task = 1;

  CoreSet job_cores;
  CoreSet step_cores;
  // Under choose-cores, the two sets above are real cores. The next four fields are set only there.
  CoreSet abstract_job_cores;         // slurmctld's; empty where the job was not moved
  bool masks_are_translated = false;  // moved to the real cores, so task/affinity must be told
  bool has_stale_masks = false;       // made for unknown cores, so they are dealt again
  std::vector<std::string> warnings;  // for the user and the log
  unsigned slurmctld_cores = 0;       // how many cores slurmctld believes the node to have; 0 if unknown
  bool own_core_spec = false;         // --core-spec or --thread-spec
  std::vector<CpuSet> masks;     // task/affinity's, dealt to the tasks in turn; none if it binds by no masks
  bool user_named_cpus = false;  // the masks are from map_cpu or mask_cpu, and so in the kernel's numbers

  std::uint64_t job_memory_mib = 0;
  std::uint64_t step_memory_mib = 0;

  Grants job_grants;
  Grants step_grants;
  DeviceBinding device_binding = DeviceBinding::none;
  std::vector<Grants> task_grants;  // only for DeviceBinding::by_rank
  bool needs_task_cgroups = false;  // --wait-for-children
};

}  // namespace pinfold
