#include "place/task_settings.h"

#include <algorithm>

#include "place/gpu_shares.h"
#include "place/nics.h"

namespace pinfold {
namespace {

void set_unless_user_did(const PlacementRequest& request, Variable variable, TaskPlacement& task) {
  const auto& barred = request.barred_variables;
  if (std::ranges::find(barred, variable.name) == barred.end()) task.variables.push_back(std::move(variable));
}

// The fence stays the step's, so that tasks can still reach each other's GPUs.
void narrow_gpu_variables(const FencedStep& step, Placement& placement) {
  const Grants& step_grants = step.grants();
  const std::size_t gpus = granted_gres(step.node.devices, step_grants).size();
  const bool slurm_binds = std::ranges::any_of(
      placement.tasks, [&](const TaskPlacement& task) { return task.own_devices != step_grants; });
  if (gpus < 2 || slurm_binds || step.allocation().device_binding == DeviceBinding::follows_cpus) return;

  for (const Variable& slurms : step.request.gpu_variables) {
    const std::vector<std::string_view> entries = split(slurms.value, ",");
    if (entries.size() != gpus) continue;
    placement.narrows_gpu_variables = true;
    for (std::size_t at = 0; at < placement.tasks.size(); ++at) {
      const GpuShare share = share_of(at, placement.tasks.size(), gpus);
      const auto own = std::span(entries).subspan(share.first, share.end - share.first);
      placement.tasks[at].variables.push_back({slurms.name, join(own, ",")});
    }
  }
  if (!placement.narrows_gpu_variables) {
    say_unmet(step.request, "gpu", message("Slurm has set no variable that names the step's GPUs"),
              placement);
  }
}

void choose_nics(const FencedStep& step, Placement& placement) {
  if (!add_nics(step, placement))
    say_unmet(step.request, "nic", message("there is no fast NIC that is up and open to the tasks"),
              placement);
  for (TaskPlacement& task : placement.tasks) {
    for (Variable& variable : nic_variables(step.topology(), task.nics)) {
      set_unless_user_did(step.request, std::move(variable), task);
    }
  }
}

void prefer_own_memory(const FencedStep& step, Placement& placement) {
  const Topology& topology = step.topology();
  if (!step.request.asked_mem_bind.empty()) {
    say_unmet(step.request, "mem", message("--mem-bind stands"), placement);
    return;
  }
  for (TaskPlacement& task : placement.tasks) {
    for (const Cpu cpu : task.cpus) {
      const std::size_t home = topology.home_of(cpu);
      if (home == topology.numa_nodes.size()) continue;
      const unsigned id = topology.numa_nodes[home].id;
      if (std::ranges::find(task.memory_nodes, id) == task.memory_nodes.end())
        task.memory_nodes.push_back(id);
    }
  }
}

bool tasks_share_cpus(const Placement& placement) {
  CpuSet used;
  for (const TaskPlacement& task : placement.tasks) {
    if (task.cpus.meets(used)) return true;
    used |= task.cpus;
  }
  return false;
}

// One thread for each CPU of -c, or else for each core.
void set_openmp(const FencedStep& step, Placement& placement) {
  const Topology& topology = step.topology();
  // Each task's runtime would bind its threads to the same first cores.
  const bool shared = tasks_share_cpus(placement);
  if (shared)
    say_unmet(step.request, "omp",
              message("the tasks share CPUs, so their threads are counted but not bound"), placement);

  const std::vector<unsigned> core_of_cpu = topology.cores_by_cpu();
  for (TaskPlacement& task : placement.tasks) {
    IdSet<unsigned> cores;
    for (const Cpu cpu : task.cpus) {
      if (number(cpu) < core_of_cpu.size()) cores.add(core_of_cpu[number(cpu)]);
    }
    unsigned threads = cores.size();
    if (shared) threads = std::min(threads, step.allocation().step_cores.size() / step.allocation().tasks);
    if (step.request.gave_cpus_per_task) threads = step.allocation().cpus_per_task;
    set_unless_user_did(step.request, {kOmpThreadsVariable, std::to_string(std::max(1U, threads))}, task);
    if (shared) continue;
    set_unless_user_did(step.request, {kOmpPlacesVariable, threads > cores.size() ? "threads" : "cores"},
                        task);
    set_unless_user_did(step.request, {kOmpBindVariable, "spread"}, task);
  }
}

}  // namespace

void say_unmet(const PlacementRequest& request, const char* word, const std::string& reason,
               Placement& placement) {
  // A site's default is for all nodes and jobs, and fits only some.
  if (request.asked_words) placement.warnings.push_back(message("--pinfold={} is not met: {}", word, reason));
}

void add_task_settings(const FencedStep& step, Placement& placement) {
  const auto has = [&](pinfold_word word) { return (placement.words & word) != 0; };
  if (placement.words == 0) return;
  constexpr std::size_t kUsualVariables = 6;
  for (TaskPlacement& task : placement.tasks) task.variables.reserve(kUsualVariables);
  if (has(PINFOLD_WORD_GPU)) narrow_gpu_variables(step, placement);
  if (has(PINFOLD_WORD_NIC)) choose_nics(step, placement);
  if (!has(PINFOLD_WORD_MEM) && !has(PINFOLD_WORD_OMP)) return;
  if (placement.tasks.front().cpus.empty()) {
    const char* word = has(PINFOLD_WORD_MEM) ? "mem" : "omp";
    say_unmet(step.request, word, message("task/affinity picks the CPUs later, so mem and omp do nothing"),
              placement);
    return;
  }
  if (has(PINFOLD_WORD_MEM)) prefer_own_memory(step, placement);
  if (has(PINFOLD_WORD_OMP)) set_openmp(step, placement);
}

}  // namespace pinfold
