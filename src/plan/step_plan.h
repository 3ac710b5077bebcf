// All that will happen to a step, and why. Enforcing, proving and reporting only read it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/gres.h"
#include "pinfold/abi.h"
#include "plan/variables.h"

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

struct TaskPlan {
  unsigned rank = 0;
  CpuSet cpus;            // empty where task/affinity decides later, as for map_ldom
  Grants own_devices;     // those that Slurm names in its variables; empty where unknown
  Grants meant_devices;   // the same, but only its share by rank of GPUs that all tasks have
  std::size_t fence = 0;  // in StepPlan::task_fences
  // The task after which its cgroup is named. Nothing where the tasks need no cgroups of their own.
  std::optional<unsigned> cgroup_owner;

  // What the words of --pinfold give it.
  std::vector<std::size_t> nics;       // in Topology::nics
  std::vector<unsigned> memory_nodes;  // the NUMA nodes to prefer, by the kernel's numbers
  std::vector<Variable> variables;
};

// Why the tasks are on the CPUs that they are on.
enum class Placement {
  paired,               // moved next to their devices
  laid_out,             // by the word `cpu`
  no_better,            // Slurm's is as near as the step's cores allow
  not_srun,             // a batch script, a shell or a launcher
  chosen_by_user,       // --cpu-bind and its kin
  devices_follow_cpus,  // moving a task would change its devices
  immovable,            // neither task/affinity nor ConstrainCores holds tasks in place
  disabled_by_site,     // pairing=off
  disabled_by_job,      // --gres-flags=disable-binding
  no_answer,            // slurmctld did not give the job's --gres-flags
};

struct StepPlan {
  pinfold_step_kind kind = PINFOLD_TASKS;
  std::uint32_t job_id = 0;
  std::string step_id;
  std::string user;
  JobAndStep<CoreSet> cores;

  JobAndStep<CpuSet> cpus;
  bool fences_cpus = false;
  JobAndStep<std::uint64_t> allocated_mib{};
  std::optional<JobAndStep<pinfold_memory_limits>> memory;  // nothing where memory is not fenced
  JobAndStep<DeviceFence> devices;
  bool fences_devices = false;

  std::vector<TaskPlan> tasks;
  std::vector<DeviceFence> task_fences;  // one for each set of devices that some task has
  unsigned words = 0;                    // those of --pinfold that apply, as a set of pinfold_word
  Placement placement = Placement::no_better;
  std::string new_masks;               // for task/affinity, in place of its own; empty to leave those
  bool tasks_bind_themselves = false;  // to TaskPlan::cpus, as task/affinity does not
  bool narrows_gpu_variables = false;
  bool shows_binding = false;
  std::string mem_bind;  // the kind of --mem-bind that task/affinity will apply, if any

  std::vector<std::string> warnings;  // for the user and the log
  std::vector<std::string> notes;     // for the log alone

  // Slurm must be asked, and the step planned again with the answer in its request.
  bool wants_gres_flag = false;     // before anything is enforced
  bool wants_task_devices = false;  // once the tasks have their affinity
};

// Why a step must not run.
struct Refusal {
  std::string reason;
  bool drains_node = false;
};

// An Error from a lasting fault of the node, which drains it. Any other Error only refuses the step.
class NodeFault : public Error {
 public:
  using Error::Error;
};

Refusal refusal_for(const std::exception& cause);

}  // namespace pinfold
