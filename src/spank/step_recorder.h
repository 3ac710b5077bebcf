// Records a step when it ends, and tells its user how it went. It runs in slurmstepd, under either task
// plugin.
#pragma once

#include <slurm/spank.h>

#include "model/node.h"
#include "record/step_record.h"
#include "system/membership.h"

namespace pinfold {

class StepRecorder {
 public:
  // Before any task plugin has seen the step, so that Slurm still tells slurmctld's cores. Throws Error.
  StepRecorder(spank_t spank, const pinfold_command_line& command_line, const pinfold_settings& settings,
               bool has_task_plugin);

  // After the last task, while the cgroups are still there. Throws Error.
  void finish(spank_t spank);

 private:
  void add_cores_and_gpus(spank_t spank);
  void add_usage();

  StepRecord record_;
  std::optional<Node> node_;  // nothing where slurmd has left no survey
  MountRoots cgroup_roots_;
  bool writes_record_;
  bool shows_usage_;
};

}  // namespace pinfold
