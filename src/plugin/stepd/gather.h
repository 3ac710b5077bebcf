// Gathers what plan_fence needs from Slurm and from the node. Nothing here changes a cgroup.
#pragma once

#include <vector>

#include "fence/fence.h"
#include "plugin/stepd/cgroups.h"
#include "spool/survey.h"

namespace pinfold {

// From slurmd's file, or else made anew.
Survey load_survey(const pinfold_host& host, const pinfold_node& node);

Node gather_node(const pinfold_host& host, const pinfold_node& described, Survey survey,
                 const StepCgroups& cgroups);

StepAllocation gather_allocation(const pinfold_host& host, const Node& node, const pinfold_step& step);
// Slurm prefers devices near a task's mask, so this waits until the masks are on the real cores.
void gather_task_grants(const pinfold_host& host, StepAllocation& allocation);

// For DeviceBinding::follows_cpus, once each task has its affinity.
std::vector<Grants> ask_task_grants(const pinfold_host& host, unsigned tasks);

// From srun, or else from slurmctld, which the node asks at most once for a job.
pinfold_gres_flag ask_gres_flag(const pinfold_host& host, const Spool& spool, std::uint32_t job_id);

}  // namespace pinfold
