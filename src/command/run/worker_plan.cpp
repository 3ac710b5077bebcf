#include "command/run/worker_plan.h"

#include <algorithm>

#include "place/stages.h"
#include "place/visible_gpus.h"
#include "place/workers.h"

namespace pinfold {
namespace {

constexpr const char* kDefaultOptions = "cpu,mem";

ProcessView own_view(const std::optional<Worker>& worker, const Launcher& launcher,
                     const ProcessEnvironment& environment, const Resources& resources) {
  const auto gpus_seen_in = [&](const ProcessEnvironment& variables) {
    return visible_gpus(resources.node.devices, resources.devices, variables.look_up());
  };
  const ProcessEnvironment& launchers = launcher.environment ? *launcher.environment : environment;
  ProcessView view{worker, gpus_seen_in(environment), gpus_seen_in(launchers).size()};
  if (!worker || worker->count == 1U) return view;
  if (worker->launcher == LauncherKind::srun)
    view.launchers_gpus = to_number<std::size_t>(environment.get("SLURM_GPUS_ON_NODE")).value_or(0);
  // `torchrun --virtual-local-rank` makes every worker rank 0, and gives it a number even where there is no
  // GPU.
  const std::string list = environment.get(kCudaVariable);
  if (view.gpus.empty() && to_number<unsigned>(list) && list != launchers.get(kCudaVariable))
    throw Error("cannot tell which GPUs {}={} names", kCudaVariable, list);
  return view;
}

const char* how_to_unbind(LauncherKind launcher) {
  if (launcher == LauncherKind::srun) return "srun --cpu-bind=none";
  return launcher == LauncherKind::mpirun ? "mpirun --bind-to none" : "a launcher that binds nothing";
}

// What the options other than `cpu` give one member of a team that has these masks.
WorkerPlan take_part(const Resources& resources, const PlacementRequest& request, const Team& team,
                     std::span<const CpuSet> masks) {
  const Fence fence = imagine_fence(resources, static_cast<unsigned>(team.gpus.size()));
  const pinfold_options options = options_in_effect(resources.node, request);
  Placement placement{.tasks = {}, .options = options.set, .users_options = options.listed};
  for (std::size_t at = 0; at < team.gpus.size(); ++at)
    placement.tasks.push_back({masks[at % masks.size()], resources.devices, team.gpus[at]});
  add_task_settings({resources.node, fence, request}, placement);
  return {placement.tasks.at(team.own), placement.warnings};
}

// For a worker that keeps the CPUs to which it is bound. Those decide its memory and its threads, while GPUs
// and NICs are still shared out by rank.
WorkerPlan plan_around_own_cpus(Resources resources, PlacementRequest request, const Team& team) {
  const std::string options = request.asked_options.value_or("");
  request.asked_options = options + ",-mem,-omp,-omp-bind";
  WorkerPlan plan = take_part(resources, request, team, {&resources.cpus, 1});

  request.asked_options = options + ",-gpu,-nic";
  resources.devices.assign(resources.devices.size(), false);
  const WorkerPlan alone = take_part(resources, request, {{resources.devices}, 0, {}}, {&resources.cpus, 1});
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

std::string options_for_worker(const std::optional<std::string>& asked) {
  if (!asked) return kDefaultOptions;
  const std::size_t first = asked->find_first_not_of(", \t");
  const bool changes_default =
      first != std::string::npos && ((*asked)[first] == '+' || (*asked)[first] == '-');
  const pinfold_options options = pinfold_read_options(asked->c_str(), 0);
  if (options.bad_size != 0) {
    throw Error("'{}' in {} is not one of the options {}", std::string_view(options.bad, options.bad_size),
                "--pinfold", PINFOLD_GOOD_OPTIONS);
  }
  return formatted("{},{}", changes_default ? kDefaultOptions : "off", *asked);
}

WorkerPlan plan_worker(const std::optional<Worker>& worker, const Launcher& launcher,
                       const ProcessEnvironment& environment, Resources resources, PlacementRequest request) {
  const Node& node = resources.node;
  const unsigned options = options_in_effect(node, request).set;
  const bool wants_cpus = (options & PINFOLD_OPTION_CPU) != 0;
  const CpuSet launchers_cpus = launcher.cpus & node.online;
  const bool is_bound = !launchers_cpus.within(resources.cpus);

  ProcessView view = own_view(worker, launcher, environment, resources);
  if (view.has_own_gpus() && worker->launcher == LauncherKind::srun && !is_bound)
    throw Error("each worker has been given GPUs of its own, and cannot see where those of the others are");
  // `gpu` deals out all GPUs by rank, so a worker no longer picks one by its number.
  if (worker && (options & PINFOLD_OPTION_GPU) != 0) view.worker->launcher = LauncherKind::mpirun;
  if (worker && worker->launcher == LauncherKind::torch) forget_launchers_thread_count(launcher, request);

  const Grants open = std::exchange(resources.devices,
                                    visible_devices(node.devices, resources.devices, environment.look_up()));
  Grants tasks_gpus =
      visible_devices(node.devices, open, launcher.tasks_environment.value_or(environment).look_up());
  for (const Gres& gpu : view.gpus) gpu.grant(tasks_gpus);
  const std::optional<Team> found = team_of(node.devices, tasks_gpus, view);
  const Team team = found.value_or(Team{{resources.devices}, 0, resources.devices});
  std::vector<CpuSet> masks{resources.cpus};
  if (wants_cpus) masks = cpus_of_team(node, is_bound ? launchers_cpus : resources.cpus, tasks_gpus, team);

  // A binding that equals the plan is the follower's work, and not the user's choice.
  const bool keeps_cpus = is_bound && (!wants_cpus || masks[team.own] != resources.cpus);
  WorkerPlan plan = keeps_cpus ? plan_around_own_cpus(resources, request, team)
                               : take_part(resources, request, team, masks);
  if (keeps_cpus && wants_cpus && worker && worker->count != 1U) {
    plan.warnings.push_back(message("the workers keep the CPUs that they are bound to; to place them, use {}",
                                    how_to_unbind(worker->launcher)));
  }
  plan.is_one_of_many = found.has_value();
  if (wants_cpus && team.gpus.size() == 1 && view.gpus.size() > 1) plan.gpus_of_workers = team.all_gpus;
  return plan;
}

std::optional<Variable> divide_threads(const Worker& worker, const ProcessEnvironment& environment) {
  const std::vector<Variable> inherited = inherited_variables(environment.look_up());
  const Variable* threads = find_variable(inherited, kOmpThreadsVariable);
  if (threads == nullptr || worker.launcher == LauncherKind::srun) return std::nullopt;
  const unsigned of_task = to_number<unsigned>(threads->value).value_or(1);
  return Variable{kOmpThreadsVariable, std::to_string(std::max(1U, of_task / worker.count.value_or(1)))};
}

}  // namespace pinfold
