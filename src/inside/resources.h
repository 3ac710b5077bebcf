// What a process can tell from inside its job. `pinfold run`, `plan --here` and the SPANK plugin beside
// task/cgroup all feed the planner from here.
#pragma once

#include <fcntl.h>

#include "fence/fence.h"
#include "place/request.h"
#include "spool/survey.h"
#include "system/environment.h"

namespace pinfold {

// The CPUs and devices that tasks are to share.
struct Resources {
  Node node;
  CpuSet cpus;
  Grants devices;
  std::vector<Variable> gpu_variables;
};

Node node_in(Survey survey);

// Gives the node its online CPUs and its devices' numbers, as they are now.
void refresh(Node& node);

// The devices that this process may open. One in a container passes a descriptor of the node's / as `root`.
Grants open_devices(const Node& node, int root = AT_FDCWD);

// The list of --pinfold or else of SLURM_PINFOLD, as the user typed it.
std::optional<std::string> asked_options(const pinfold_command_line& command_line,
                                         const LookUpVariable& look_up);

// Where `options` has `nic`, gives the request the NICs as they are now. If this throws, it offers no NIC.
void add_present_nics(const Node& node, unsigned options, PlacementRequest& request);

// The request of a process inside a job, from these options and its own variables. Throws Error for a bad
// option.
PlacementRequest own_request(const ProcessEnvironment& environment, const Node& node,
                             const std::optional<std::string>& options);

// The fence that a step of so many tasks would have, if it had just these CPUs and devices.
Fence imagine_fence(const Resources& resources, unsigned tasks, unsigned cpus_per_task = 1);

// What Slurm has given a task.
struct TaskBinding {
  CpuSet cpus;
  Grants devices;
};

// The same for a step that has these CPUs, and whose tasks exist.
Fence fence_of_bound_tasks(const Node& node, const CpuSet& cpus, std::span<const TaskBinding> tasks,
                           unsigned cpus_per_task);

}  // namespace pinfold
