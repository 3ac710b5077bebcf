// A fence is the CPUs, memory and devices to which the kernel holds a job, a step and its tasks. It is
// planned once, and never changes. Nothing in this folder does I/O.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fence/allocation.h"
#include "model/node.h"

namespace pinfold {

// The cgroup limits of a job and of its step. The job's are written anew by each step.
template <typename Limit>
struct JobAndStep {
  Limit job;
  Limit step;
};

struct FilterEntry {
  std::string path;
  DeviceId id;
  bool allowed = false;

  bool operator==(const FilterEntry&) const = default;
};

// What a cgroup is told about devices. It allows those that are not named.
using DeviceFilter = std::vector<FilterEntry>;

struct DeviceFence {
  Grants grants;
  DeviceFilter filter;  // empty where the cgroup above does the work, or nothing is denied
};

// The devices of each task. Tasks that may open the same ones have one DeviceFence between them.
struct TaskFences {
  std::vector<DeviceFence> distinct;
  std::vector<std::size_t> of_task;  // in `distinct`

  const DeviceFence& operator[](std::size_t task) const { return distinct.at(of_task.at(task)); }
};

struct Fence {
  StepAllocation allocation;

  JobAndStep<CpuSet> cpus{};
  bool fences_cpus = false;
  std::vector<CpuSet> masks{};  // the allocation's, made to fit the step's CPUs

  std::optional<JobAndStep<pinfold_memory_limits>> memory{};  // nothing where memory is not fenced

  JobAndStep<DeviceFence> devices{};
  bool fences_devices = false;
  TaskFences tasks{};  // under DeviceBinding::follows_cpus, the step's devices for each
  // For each task, the task whose number names its cgroup. Empty where tasks need no cgroups of their own.
  std::vector<unsigned> cgroup_owners{};

  // Says which cores a wrong Cores= in gres.conf has put on another socket than the step's devices, if any.
  std::optional<std::string> misbinding{};

  std::vector<std::string> warnings{};  // for the user and the log
  std::vector<std::string> notes{};     // for the log alone
};

// Throws Error or NodeFault where the step must not run.
Fence plan_fence(const Node& node, StepAllocation allocation);

// Completes a fence that has a `misbinding`, once the caller has asked slurmctld for the job's --gres-flags.
// Throws Error where enforce-binding refuses the step, and otherwise adds a warning or a note.
void judge_misbinding(const Node& node, pinfold_gres_flag flag, Fence& fence);

// For DeviceBinding::follows_cpus, once Slurm has told each task's devices.
TaskFences plan_task_fences(const Node& node, const Fence& fence, std::span<const Grants> task_grants);

}  // namespace pinfold
