// Gathers what plan_step needs from Slurm and from the node. Nothing here changes a cgroup.
#pragma once

#include <vector>

#include "model/node.h"
#include "plan/step_request.h"
#include "plugin/stepd/cgroups.h"
#include "spool/survey.h"

namespace pinfold {

// From slurmd's file, or else made anew.
Survey load_survey(const pinfold_host& host, const pinfold_node& node);

Node gather_node(const pinfold_host& host, const pinfold_node& described, Survey survey,
                 const StepCgroups& cgroups);

StepRequest gather_request(const pinfold_host& host, const Node& node, const pinfold_step& step);

// For DeviceBinding::follows_cpus, once each task has its affinity.
std::vector<TaskDevices> ask_task_devices(const pinfold_host& host, unsigned tasks);

}  // namespace pinfold
