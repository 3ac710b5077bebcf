// What Slurm asks of a node for one step.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/gres.h"
#include "pinfold/abi.h"
#include "plan/variables.h"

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
  std::string step_id = "0";  // or batch, and so on
  std::string user;           // for the log alone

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
  bool gave_cpus_per_task = false;
  unsigned threads_per_core = 0;  // the most to use of each; 0 for all

  // What task/affinity is going to do. Without that plugin, the tasks are unbound.
  pinfold_cpu_bind cpu_bind_kind = PINFOLD_UNBOUND;
  std::vector<CpuSet> masks;  // dealt to the tasks in turn; none unless they are bound by masks or CPUs

  // What the user and the site asked for.
  std::string asked_cpu_bind;       // the kind of --cpu-bind, if any
  bool asked_placement = false;     // a --mem-bind that names NUMA nodes, or a second level of --distribution
  std::string asked_mem_bind;       // the kind of --mem-bind, if any
  bool needs_task_cgroups = false;  // --wait-for-children
  bool shows_binding = false;
  pinfold_options options{};
  DeviceBinding device_binding = DeviceBinding::none;
  bool shares_devices = false;  // allow-task-sharing

  // The words of --pinfold, and what they need of the environment.
  std::optional<std::string> asked_words;     // as the user typed them
  unsigned site_words = 0;                    // a set of pinfold_word, for a user who asked for none
  std::vector<Variable> gpu_variables;        // as Slurm has set them for the step
  std::vector<std::string> barred_variables;  // those that pinfold must not set, by kPrecedences

  // Answers that may be missing at first. The StepPlan then says that it wants them.
  std::vector<TaskDevices> task_devices;       // none without a binding
  std::optional<pinfold_gres_flag> gres_flag;  // the job's --gres-flags

  unsigned tasks() const { return static_cast<unsigned>(ranks.size()); }
  // map_cpu and mask_cpu, which are in kernel numbers.
  bool user_named_cpus() const { return asked_cpu_bind.find("_cpu") != std::string::npos; }
  // Any --cpu-bind but those that only say how wide a task is to be, as --hint does too.
  bool user_chose_cpus() const {
    const auto has = [&](const char* word) { return asked_cpu_bind.find(word) != std::string::npos; };
    return has("map") || has("mask") || has("rank") || has("none");
  }
};

}  // namespace pinfold
