// The options `nic`, `mem`, `omp` and `omp-bind`.
#include <algorithm>

#include "place/nics.h"
#include "place/stages.h"

namespace pinfold {
namespace {

void set_unless_user_did(const PlacementRequest& request, Variable variable, TaskPlacement& task) {
  if (!user_has_chosen(request.user_variables, variable.name)) task.variables.push_back(std::move(variable));
}

void choose_nics(const FencedStep& step, Placement& placement) {
  const bool by_name = placement.has(PINFOLD_NIC_BY_NAME);
  if (!add_nics(step, placement)) {
    placement.say_unmet(PINFOLD_NIC_BY_NAME,
                        message("there is no fast NIC that is up and open to the tasks"));
  }
  // The user's transports may be ones that the card does not have, such as tcp.
  const bool leaves_ucx_alone = !placement.user_gave(PINFOLD_NIC_BY_NAME) &&
                                find_variable(step.request.user_variables, kUcxTransportsVariable) != nullptr;
  for (TaskPlacement& task : placement.tasks) {
    for (Variable& variable : nic_variables(step.nics(), task.nics, by_name)) {
      if (leaves_ucx_alone && variable.name == kUcxVariable) continue;
      set_unless_user_did(step.request, std::move(variable), task);
    }
  }
}

// The one NUMA node that has all of these CPUs. CPUs on several get none: with a preference for several, the
// kernel evicts their page cache while other nodes have free memory.
std::optional<unsigned> memory_node_for(const Topology& topology, const CpuSet& cpus) {
  IdSet<unsigned> homes;
  for (const Cpu cpu : cpus) homes.add(static_cast<unsigned>(topology.home_of(cpu)));
  if (homes.size() != 1 || *homes.begin() == topology.numa_nodes.size()) return std::nullopt;
  const NumaNode& home = topology.numa_nodes[*homes.begin()];
  if (!home.has_memory) return std::nullopt;
  return home.id;
}

void prefer_own_memory(const FencedStep& step, Placement& placement) {
  if (!step.request.asked_mem_bind.empty()) {
    placement.say_unmet(PINFOLD_OPTION_MEM, message("--mem-bind takes precedence"));
    return;
  }
  for (TaskPlacement& task : placement.tasks) task.memory_node = memory_node_for(step.topology(), task.cpus);
}

bool tasks_share_cpus(const Placement& placement) {
  CpuSet used;
  for (const TaskPlacement& task : placement.tasks) {
    if (task.cpus.meets(used)) return true;
    used |= task.cpus;
  }
  return false;
}

// Each of a launcher's workers would inherit the whole task's count. torchrun gives them one thread each, but
// only where none is set. A lone task with several GPUs is most often such a launcher.
bool may_be_a_launcher(const FencedStep& step) {
  return step.request.starts_workers || (step.allocation().tasks == 1 && step.gpus().size() > 1);
}

// One thread for each CPU of -c, or else for each core.
void set_openmp(const FencedStep& step, Placement& placement) {
  const bool binds = placement.has(PINFOLD_OPTION_OMP_BIND);
  if (!binds && !placement.has(PINFOLD_OMP_BY_NAME) && may_be_a_launcher(step)) return;
  // Each task's runtime would bind its threads to the same first cores.
  const bool shared = tasks_share_cpus(placement);
  if (shared) {
    placement.say_unmet(PINFOLD_OPTION_OMP_BIND,
                        message("the tasks share CPUs, so their threads are counted but not bound"));
  }

  const StepAllocation& allocation = step.allocation();
  const std::vector<unsigned> core_of_cpu = step.topology().cores_by_cpu();
  for (TaskPlacement& task : placement.tasks) {
    IdSet<unsigned> cores;
    for (const Cpu cpu : task.cpus) {
      if (number(cpu) < core_of_cpu.size()) cores.add(core_of_cpu[number(cpu)]);
    }
    unsigned threads = cores.size();
    if (shared) threads = std::min(threads, allocation.step_cores.size() / allocation.tasks);
    if (step.request.gave_cpus_per_task) threads = allocation.cpus_per_task;
    set_unless_user_did(step.request, {kOmpThreadsVariable, std::to_string(std::max(1U, threads))}, task);
    if (!binds || shared) continue;
    set_unless_user_did(step.request, {kOmpPlacesVariable, threads > cores.size() ? "threads" : "cores"},
                        task);
    set_unless_user_did(step.request, {kOmpBindVariable, "spread"}, task);
  }
}

}  // namespace

void add_task_settings(const FencedStep& step, Placement& placement) {
  if (placement.options == 0) return;
  if (placement.has(PINFOLD_OPTION_GPU)) narrow_gpu_variables(step, placement);
  if (placement.has(PINFOLD_OPTION_NIC)) choose_nics(step, placement);
  const bool sets_openmp = placement.has(PINFOLD_OPTION_OMP) || placement.has(PINFOLD_OPTION_OMP_BIND);
  if (placement.tasks.front().cpus.empty()) {
    const std::string cause = message("task/affinity picks the CPUs later");
    placement.say_unmet(PINFOLD_OPTION_MEM, cause);
    placement.say_unmet(PINFOLD_OPTION_OMP, cause);
    placement.say_unmet(PINFOLD_OPTION_OMP_BIND, cause);
    return;
  }
  if (placement.has(PINFOLD_OPTION_MEM)) prefer_own_memory(step, placement);
  if (sets_openmp) set_openmp(step, placement);
}

}  // namespace pinfold
