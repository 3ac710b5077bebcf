#include "command/run/worker_plan.h"

#include <algorithm>

#include "command/run/imagined_step.h"

namespace pinfold {
namespace {

constexpr const char* kDefaultWords = "cpu,mem";

std::size_t count_gpus(const Resources& resources, const Environment& environment) {
  const Grants visible = visible_devices(resources.node, resources.devices, environment);
  return granted_gres(resources.node.devices, visible).size();
}

// Whether someone has dealt out the GPUs already, so that this worker cannot see those of the others.
bool has_gpus_of_its_own(const Worker& worker, const Launcher& launcher, const Environment& environment,
                         const Resources& resources) {
  if (worker.count == 1) return false;
  const std::size_t own = count_gpus(resources, environment);
  if (worker.launcher == LauncherKind::srun) {
    return own > 0 && own < to_number<std::size_t>(environment.get("SLURM_GPUS_ON_NODE")).value_or(0);
  }
  // `torchrun --virtual-local-rank` does so even without GPUs, and makes every worker rank 0.
  const Environment& launchers = launcher.environment ? *launcher.environment : environment;
  const std::string entries = environment.get(kCudaVariable);
  if (split(entries, ",").size() == 1 && entries != launchers.get(kCudaVariable)) return true;
  return own > 0 && own * worker.count <= count_gpus(resources, launchers);
}

const char* how_to_unbind(LauncherKind launcher) {
  if (launcher == LauncherKind::srun) return "srun --cpu-bind=none";
  return launcher == LauncherKind::mpirun ? "mpirun --bind-to none" : "a launcher that binds nothing";
}

WorkerPlan take_part(const Resources& resources, const PlacementRequest& request, unsigned rank,
                     unsigned count) {
  const Fence fence = imagine_fence(resources, count);
  const FencedStep step{resources.node, fence, request};
  const Placement placement = place_or_throw(step);
  const TaskPlacement& task = placement.tasks.at(rank);
  std::string description = "CPUs " + task.cpus.list();
  if (const auto proximity = judge_tasks(step.node, {&task, 1}).front()) {
    description += formatted(", devices {} ({})", list_devices(step.node.devices, task.target_devices),
                             proximity->text());
  }
  return {task, placement.warnings, description};
}

// The CPUs decide the memory and the threads. The GPUs and NICs are still shared out by rank.
WorkerPlan plan_around_own_cpus(const Worker& worker, Resources resources, PlacementRequest request) {
  const std::string words = request.asked_words.value_or("");
  request.asked_words = words + ",-cpu,-mem,-omp,-omp-bind";
  WorkerPlan plan = take_part(resources, request, worker.rank, worker.count);

  request.asked_words = words + ",-cpu,-gpu,-nic";
  resources.devices.assign(resources.devices.size(), false);
  const WorkerPlan alone = take_part(resources, request, 0, 1);
  plan.task.memory_node = alone.task.memory_node;
  std::ranges::copy(alone.task.variables, std::back_inserter(plan.task.variables));
  return plan;
}

// torchrun and accelerate set one thread where the user has set no count.
void forget_launchers_thread_count(const Launcher& launcher, PlacementRequest& request) {
  if (!launcher.environment || launcher.environment->has(kOmpThreadsVariable)) return;
  std::erase_if(request.user_variables, [](const Variable& variable) {
    return variable.name == kOmpThreadsVariable && variable.value == "1";
  });
}

}  // namespace

std::string words_for_worker(const std::optional<std::string>& asked) {
  if (!asked) return kDefaultWords;
  const std::size_t first = asked->find_first_not_of(", \t");
  const bool changes_default =
      first != std::string::npos && ((*asked)[first] == '+' || (*asked)[first] == '-');
  const pinfold_words words = pinfold_read_words(asked->c_str(), 0);
  if (words.bad_size != 0) {
    throw Error("'{}' in {} is not one of the options {}", std::string_view(words.bad, words.bad_size),
                "--pinfold", PINFOLD_GOOD_WORDS);
  }
  return formatted("{},{}", changes_default ? kDefaultWords : "off", *asked);
}

WorkerPlan plan_worker(const Worker& worker, const Launcher& launcher, const Environment& environment,
                       Resources resources, PlacementRequest request) {
  const bool has_own_cpus = !(launcher.cpus & resources.node.online).within(resources.cpus);
  const bool has_own_gpus = has_gpus_of_its_own(worker, launcher, environment, resources);
  if (has_own_gpus && !has_own_cpus) {
    throw Error("each worker has been given GPUs of its own, and cannot see where those of the others are");
  }
  resources.devices = visible_devices(resources.node, resources.devices, environment);
  if (worker.launcher == LauncherKind::torch) forget_launchers_thread_count(launcher, request);
  if (!has_own_cpus) return take_part(resources, request, worker.rank, worker.count);

  const bool wants_cpus = (words_in_effect(resources.node, request).set & PINFOLD_WORD_CPU) != 0;
  WorkerPlan plan =
      plan_around_own_cpus(has_own_gpus ? Worker() : worker, std::move(resources), std::move(request));
  if (wants_cpus && worker.count > 1) {
    plan.warnings.push_back(message("the workers keep the CPUs that they are bound to; to place them, use {}",
                                    how_to_unbind(worker.launcher)));
  }
  return plan;
}

std::optional<Variable> divide_threads(const Worker& worker, const Environment& environment) {
  const std::vector<Variable> inherited = inherited_variables(environment.look_up());
  const Variable* threads = find_variable(inherited, kOmpThreadsVariable);
  if (threads == nullptr || worker.launcher == LauncherKind::srun) return std::nullopt;
  const unsigned of_task = to_number<unsigned>(threads->value).value_or(1);
  return Variable{kOmpThreadsVariable, std::to_string(std::max(1U, of_task / worker.count))};
}

}  // namespace pinfold
