// What SPANK tells of a step, gathered before its fork. Another plugin may move the tasks into a container
// before pinfold sees them, where the node's files are out of reach.
#pragma once

#include <slurm/spank.h>

#include "inside/resources.h"

namespace pinfold {

struct StepFacts {
  std::string node_name;
  Node node;
  pinfold_step_kind kind = PINFOLD_TASKS;
  unsigned tasks = 1;
  unsigned cpus_per_task = 1;
  CpuSet job_cpus{};  // by the allocation
  CpuSet step_cpus{};
  PlacementRequest request{};
  bool warns_of_remote_gpus = false;  // true only in the first step of a job
};

// Throws Error.
StepFacts gather_step_facts(spank_t spank, const pinfold_command_line& command_line,
                            const pinfold_settings& settings);

// The step's variables or, in a task, its own.
ProcessEnvironment environment_of(spank_t spank);

// The job's or the step's. Throws Error.
CoreSet allocated_cores(spank_t spank, spank_item_t item);

// Its directory is empty where slurmd has made no survey.
Spool spool_of_slurmd();

// Throws Error where Slurm does not tell.
template <typename Value>
Value ask_spank(spank_t spank, spank_item_t item) {
  Value value{};
  const spank_err_t result = spank_get_item(spank, item, &value);
  if (result != ESPANK_SUCCESS) throw Error("Slurm does not describe the step: {}", spank_strerror(result));
  return value;
}

}  // namespace pinfold
