// What a user can do about a task that is far from its GPUs. The log, --show-binding and `audit` all say it.
#pragma once

#include <string>

#include "place/placement.h"

namespace pinfold {

// Advice that goes by the job's CPUs alone. `gpus` are the task's own, and `task_cpus` is how many CPUs it
// has.
std::string advise_job(const Machine& machine, std::span<const GresDevice> devices, const Grants& gpus,
                       const CpuSet& job_cpus, unsigned task_cpus);

// For warn-remote. Nothing where each of a job's GPUs has one of its CPUs on its socket.
std::optional<std::string> remote_gpus_warning(const Node& node, const Grants& gpus, const CpuSet& cpus);

// As advise_job, where it is known why the task was not moved.
std::string advise_task(const FencedStep& step, Reason reason, const TaskPlacement& task);

// slurmctld counts cores by socket, and does not know which of them choose-cores has given to other jobs.
// This adds a warning or a note where a job had to take cores on another socket, away from its GPUs.
void warn_of_other_sockets(const FencedStep& step, std::uint32_t job_id, Placement& placement);

}  // namespace pinfold
