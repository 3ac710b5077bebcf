// Which task runs where, inside the cores and devices that the scheduler chose.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/locality.h"
#include "plan/plan.h"

namespace pinfold {

// Deals the masks out again so that the most tasks are local and, among such deals, the most are on
// their devices' NUMA node. Nothing where no deal is better.
std::optional<std::vector<CpuSet>> permute_masks(std::span<const CpuSet> masks,
                                                 std::span<const Reach> reaches);

// Narrows tasks that share `cpus` to those near their devices, where these hold `cpus_per_task` for each
// task that will use them. Nothing where no task can be narrowed.
std::optional<std::vector<CpuSet>> narrow_masks(const CpuSet& cpus, unsigned cpus_per_task,
                                                std::span<const Reach> reaches);

// Whether Slurm chooses each task's devices by where the task runs.
bool devices_follow_cpus(const pinfold_step& step);

// Whether the user left placement to Slurm, and the tasks' devices do not depend on it.
bool may_pair(const NodeConfig& config, const pinfold_step& step);

// One mask per task, or nothing where Slurm's own placement is as good.
std::optional<std::vector<CpuSet>> pair_tasks(const Machine& machine, const Request& request,
                                              const CpuPlan& plan, std::span<const Reach> reaches);

// Says which cores a wrong Cores= has put on a package without any of the step's devices, if it has.
std::optional<std::string> find_misbinding(const Machine& machine, std::span<const GresDevice> devices,
                                           const Grants& grants, const CoreSet& step_cores);

// Throws Error where enforce-binding refuses the step. Otherwise returns the warning, if one is due.
std::optional<std::string> judge_misbinding(const std::string& misbinding, pinfold_gres_flag flag,
                                            const NodeConfig& config, const pinfold_options& options,
                                            bool holds_whole_node);

}  // namespace pinfold
