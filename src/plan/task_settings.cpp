#include "plan/task_settings.h"

#include <algorithm>

#include "pinfold/words.h"
#include "plan/gpu_shares.h"
#include "plan/nics.h"

namespace pinfold {
namespace {

void set_unless_user_did(const StepRequest& request, Variable variable, TaskPlan& task) {
  const auto& barred = request.barred_variables;
  if (std::ranges::find(barred, variable.name) == barred.end()) task.variables.push_back(std::move(variable));
}

// The fence stays the step's, so that tasks can still reach each other's GPUs.
void narrow_gpu_variables(const Node& node, const StepRequest& request, StepPlan& plan) {
  const Grants& step_grants = plan.devices.step.grants;
  const std::size_t gpus = granted_gpus(node.devices, step_grants).size();
  const bool slurm_binds =
      std::ranges::any_of(plan.tasks, [&](const TaskPlan& task) { return task.own_devices != step_grants; });
  if (gpus < 2 || slurm_binds || request.device_binding == DeviceBinding::follows_cpus) return;

  for (const Variable& slurms : request.gpu_variables) {
    const std::vector<std::string_view> entries = split(slurms.value, ",");
    if (entries.size() != gpus) continue;
    plan.narrows_gpu_variables = true;
    for (std::size_t at = 0; at < plan.tasks.size(); ++at) {
      const GpuShare share = share_of(at, plan.tasks.size(), gpus);
      const auto own = std::span(entries).subspan(share.first, share.end - share.first);
      plan.tasks[at].variables.push_back({slurms.name, join(own, ",")});
    }
  }
  if (!plan.narrows_gpu_variables) {
    say_unmet(request, "gpu", message("Slurm has set no variable that names the step's GPUs"), plan);
  }
}

void choose_nics(const Node& node, const StepRequest& request, StepPlan& plan) {
  if (!add_nics(node, plan))
    say_unmet(request, "nic", message("there is no fast NIC that is up and open to the tasks"), plan);
  for (TaskPlan& task : plan.tasks) {
    for (Variable& variable : nic_variables(node.machine.topology(), task.nics)) {
      set_unless_user_did(request, std::move(variable), task);
    }
  }
}

void prefer_own_memory(const Topology& topology, const StepRequest& request, StepPlan& plan) {
  if (!request.asked_mem_bind.empty()) {
    say_unmet(request, "mem", message("--mem-bind stands"), plan);
    return;
  }
  for (TaskPlan& task : plan.tasks) {
    for (const Cpu cpu : task.cpus) {
      const std::size_t home = topology.home_of(cpu);
      if (home == topology.numa_nodes.size()) continue;
      const unsigned id = topology.numa_nodes[home].id;
      if (std::ranges::find(task.memory_nodes, id) == task.memory_nodes.end())
        task.memory_nodes.push_back(id);
    }
  }
}

bool tasks_share_cpus(const StepPlan& plan) {
  CpuSet used;
  for (const TaskPlan& task : plan.tasks) {
    if (task.cpus.meets(used)) return true;
    used |= task.cpus;
  }
  return false;
}

// One thread for each CPU of -c, or else for each core.
void set_openmp(const Topology& topology, const StepRequest& request, StepPlan& plan) {
  // Each task's runtime would bind its threads to the same first cores.
  const bool shared = tasks_share_cpus(plan);
  if (shared)
    say_unmet(request, "omp", message("the tasks share CPUs, so their threads are counted but not bound"),
              plan);

  const std::vector<unsigned> core_of_cpu = topology.cores_by_cpu();
  for (TaskPlan& task : plan.tasks) {
    IdSet<unsigned> cores;
    for (const Cpu cpu : task.cpus) {
      if (number(cpu) < core_of_cpu.size()) cores.add(core_of_cpu[number(cpu)]);
    }
    unsigned threads = cores.size();
    if (shared) threads = std::min(threads, plan.cores.step.size() / request.tasks());
    if (request.gave_cpus_per_task) threads = request.cpus_per_task;
    set_unless_user_did(request, {kOmpThreadsVariable, std::to_string(std::max(1U, threads))}, task);
    if (shared) continue;
    set_unless_user_did(request, {kOmpPlacesVariable, threads > cores.size() ? "threads" : "cores"}, task);
    set_unless_user_did(request, {kOmpBindVariable, "spread"}, task);
  }
}

}  // namespace

void say_unmet(const StepRequest& request, const char* word, const std::string& reason, StepPlan& plan) {
  // A site's default is for all nodes and jobs, and fits only some.
  if (request.asked_words) plan.warnings.push_back(message("--pinfold={} is not met: {}", word, reason));
}

void add_task_settings(const Node& node, const StepRequest& request, StepPlan& plan) {
  const auto has = [&](pinfold_word word) { return (plan.words & word) != 0; };
  if (plan.words == 0) return;
  constexpr std::size_t kUsualVariables = 6;
  for (TaskPlan& task : plan.tasks) task.variables.reserve(kUsualVariables);
  if (has(PINFOLD_WORD_GPU)) narrow_gpu_variables(node, request, plan);
  if (has(PINFOLD_WORD_NIC)) choose_nics(node, request, plan);
  if (!has(PINFOLD_WORD_MEM) && !has(PINFOLD_WORD_OMP)) return;
  if (plan.tasks.front().cpus.empty()) {
    const char* word = has(PINFOLD_WORD_MEM) ? "mem" : "omp";
    say_unmet(request, word, message("task/affinity picks the CPUs later, so mem and omp do nothing"), plan);
    return;
  }
  if (has(PINFOLD_WORD_MEM)) prefer_own_memory(node.machine.topology(), request, plan);
  if (has(PINFOLD_WORD_OMP)) set_openmp(node.machine.topology(), request, plan);
}

}  // namespace pinfold
