// What Slurm asks of a node for one step.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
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

// Slurm's answer about one task.
struct TaskDevices {
  Grants open;   // those that it may open
  Grants named;  // those in its GPU variables; fewer under allow-task-sharing, and empty where unknown
};

struct StepRequest {
  pinfold_step_kind kind = PINFOLD_TASKS;
  std::uint32_t job_id = 0;

  // The scheduler's choice.
  CoreSet job_cores;
  CoreSet step_cores;
  unsigned slurmctld_cores = 0;  // how many cores slurmctld believes the node to have; 0 if unknown
  bool own_core_spec = false;    // --core-spec or --thread-spec
  std::uint64_t job_memory_mib = 0;
  std::uint64_t step_memory_mib = 0;
  Grants job_grants;
  Grants step_grants;

  std::vector<unsigned> ranks{0};  // of this node's tasks
  unsigned cpus_per_task = 1;

  // What task/affinity is going to do. Without that plugin, the tasks are unbound.
  pinfold_cpu_bind cpu_bind_kind = PINFOLD_UNBOUND;
  std::vector<CpuSet> masks;  // dealt to the tasks in turn; none unless they are bound by masks or CPUs

  // What the user and the site asked for.
  std::string asked_cpu_bind;       // the kind of --cpu-bind, if any
  bool asked_placement = false;     // --mem-bind, or a second level of --distribution
  bool needs_task_cgroups = false;  // --wait-for-children
  bool shows_binding = false;
  pinfold_options options{};
  DeviceBinding device_binding = DeviceBinding::none;
  bool shares_devices = false;  // allow-task-sharing

  // Answers that may be missing at first. The StepPlan then says that it wants them.
  std::vector<TaskDevices> task_devices;       // none without a binding
  std::optional<pinfold_gres_flag> gres_flag;  // the job's --gres-flags

  unsigned tasks() const { return static_cast<unsigned>(ranks.size()); }
  // map_cpu and mask_cpu, which are in kernel numbers.
  bool user_named_cpus() const { return asked_cpu_bind.find("_cpu") != std::string::npos; }
};

}  // namespace pinfold
