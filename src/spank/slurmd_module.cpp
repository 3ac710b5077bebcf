// Beside task/cgroup, Slurm tells a SPANK plugin nothing of the node. So slurmd reads the config files and
// the hardware as the command does, once, and leaves the result for its steps.
#include <unistd.h>

#include <cstdlib>

#include "command/process/slurmd.h"
#include "command/run/here.h"
#include "modules.h"
#include "spool/step_records.h"

namespace pinfold {
namespace {

void survey_this_node() {
  const RunningSlurmd slurmd = slurmd_at(getpid()).value_or(RunningSlurmd());
  const TargetNode target =
      load_target({slurmd.configless ? "" : slurmd.conf, slurmd.node, "", "", ""}, true);
  const ConfiguredNode& configured = target.configured.value();
  const Node node = resources_of(target).node;
  Survey survey{node.machine.topology(), node.devices};
  survey.geometry = node.machine.geometry();
  survey.numbering = configured.config.numbering;

  const Spool spool = configured.spool();
  keep_survey(spool, encode(survey, "SPANK"));
  forget_job_memos(spool);
  setenv(PINFOLD_NODE_VARIABLE, spool.node.c_str(), 1);
  setenv(PINFOLD_SPOOL_VARIABLE, spool.directory.c_str(), 1);
  const std::size_t gpus = group_gres(node.devices).size();
  slurm_info("pinfold: %s", message("placing tasks without the task plugin, on {} CPUs and {} GPU(s)",
                                    node.online.size(), gpus)
                                .c_str());
}

}  // namespace
}  // namespace pinfold

void pinfold_module_survey_node() try {
  unsetenv(PINFOLD_SPOOL_VARIABLE);  // a slurmd that reconfigures passes its variables on to the next
  pinfold::survey_this_node();
} catch (const std::exception& error) {
  slurm_error("pinfold: cannot place tasks: %s", error.what());
}
