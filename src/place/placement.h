// Which task runs on which of the step's CPUs, and what else it is given. Placement only reads the fence, and
// stays inside it. Nothing in this folder does I/O.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fence/fence.h"
#include "model/locality.h"
#include "place/gpu_shares.h"
#include "place/request.h"

namespace pinfold {

struct TaskPlacement {
  CpuSet cpus;            // empty where task/affinity decides later, as for map_ldom
  Grants own_devices;     // those that Slurm names in its variables; empty where unknown
  Grants target_devices;  // the same, but only its share by rank of GPUs that all tasks have

  // What the options of --pinfold give it.
  std::vector<std::size_t> nics{};        // in FencedStep::nics, which has the order of Topology::nics
  std::optional<unsigned> memory_node{};  // the NUMA node to prefer, by the kernel's number
  std::vector<Variable> variables{};
};

// Why the tasks are on the CPUs that they are on.
enum class Reason {
  paired,               // moved next to their devices
  laid_out,             // by the option `cpu`
  no_better,            // Slurm's is as near as the step's cores allow
  not_srun,             // a batch script, a shell or a launcher
  chosen_by_user,       // --cpu-bind, --mem-bind or --distribution
  devices_follow_cpus,  // moving a task would change its devices
  immovable,            // neither task/affinity nor ConstrainCores holds tasks in place
  disabled_by_site,     // pairing=off
  disabled_by_job,      // --gres-flags=disable-binding
  no_answer,            // slurmctld did not give the job's --gres-flags
  failed,               // pinfold's own placement went wrong
};

struct Placement {
  std::vector<TaskPlacement> tasks;
  Reason reason = Reason::no_better;
  unsigned options = 0;        // those of --pinfold that apply, as a set of pinfold_option
  unsigned users_options = 0;  // those of them that the user gave, and not the site
  bool narrows_gpu_variables = false;
  bool follows_workers = false;  // of each task that has several GPUs to itself

  std::vector<std::string> warnings{};  // for the user and the log
  std::vector<std::string> notes{};     // for the log alone
  std::vector<std::string> skipped{};   // likewise: which of the site's defaults were not applied, and why

  bool moves_tasks() const { return reason == Reason::paired || reason == Reason::laid_out; }
  bool has(pinfold_option option) const { return (options & option) != 0; }
  bool user_gave(pinfold_option option) const { return (users_options & option) != 0; }
  // Says why an option cannot be met: to the user who gave it, or only in the log if it is the site's
  // default, which cannot fit every job.
  void say_unmet(pinfold_option option, const std::string& cause);
  std::vector<CpuSet> masks() const;
  const Grants& seen_by(const TaskPlacement& task) const {
    return narrows_gpu_variables ? task.target_devices : task.own_devices;
  }
};

// What a placement is made from.
struct FencedStep {
  const Node& node;
  const Fence& fence;
  const PlacementRequest& request;

  const StepAllocation& allocation() const { return fence.allocation; }
  const Grants& grants() const { return fence.devices.step.grants; }
  std::vector<Gres> gpus() const { return granted_gres(node.devices, grants()); }
  std::vector<Gres> gpus_as_counted() const {
    return gpus_in_runtime_order(node.devices, grants(), request.gpu_variables);
  }
  const Topology& topology() const { return node.machine.topology(); }
  std::span<const Nic> nics() const { return request.nics ? *request.nics : topology().nics; }
};

// The options that apply to a step. Throws Error for a bad one.
pinfold_options options_in_effect(const Node& node, const PlacementRequest& request);

bool asks_to_follow_workers(const pinfold_settings& settings, const PlacementRequest& request);

// On any failure this gives Slurm's own placement, with a warning that says why.
Placement place(const FencedStep& step);

// Gives the tasks the devices that Slurm has told only after the fork.
void assign_devices(const FencedStep& step, const TaskFences& fences, Placement& placement);

// Whether a task sees several GPUs, and no other task sees one of them.
bool has_gpus_to_itself(const Node& node, const Placement& placement, std::size_t task);

// How near each task is to its target devices. Nothing for one that has none.
using Proximities = std::vector<std::optional<Proximity>>;
Proximities judge_tasks(const Node& node, std::span<const TaskPlacement> tasks);

}  // namespace pinfold
