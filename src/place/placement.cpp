#include "place/placement.h"

#include <algorithm>

#include "place/pairing.h"
#include "place/stages.h"

namespace pinfold {
namespace {

void give_masks(std::span<const CpuSet> masks, Placement& placement) {
  for (std::size_t at = 0; at < placement.tasks.size(); ++at)
    placement.tasks[at].cpus = masks[at % masks.size()];
}

// Slurm's mask may be wider than the cpuset, as under --cpu-bind=ldoms. The task then has what is in both.
void confine_to(const CpuSet& cpuset, Placement& placement) {
  for (TaskPlacement& task : placement.tasks) {
    if (task.cpus.meets(cpuset)) task.cpus &= cpuset;
  }
}

Placement slurms_placement(const FencedStep& step) {
  Placement placement;
  placement.tasks.resize(step.allocation().tasks);
  assign_devices(step, step.fence.tasks, placement);
  if (!step.fence.masks.empty()) {
    give_masks(step.fence.masks, placement);
    if (step.fence.fences_cpus) confine_to(step.fence.cpus.step, placement);
  } else if (step.request.cpu_bind_kind != PINFOLD_BIND_OTHER) {
    give_masks({step.fence.fences_cpus ? &step.fence.cpus.step : &step.node.online, 1}, placement);
  }
  return placement;
}

// The option `cpu`. Returns nothing where a site's default gives way to the user's binding, and pairing is
// then tried.
std::optional<Reason> lay_out_if_allowed(const FencedStep& step, Placement& placement) {
  const PlacementRequest& request = step.request;
  if (request.user_binds() && !placement.user_gave(PINFOLD_OPTION_CPU)) {
    placement.say_unmet(PINFOLD_OPTION_CPU,
                        message("the step has its own --cpu-bind, --hint, --mem-bind or --distribution"));
    return std::nullopt;
  }
  if (request.user_chose_cpus()) {
    placement.say_unmet(PINFOLD_OPTION_CPU, message("--cpu-bind takes precedence"));
    return Reason::chosen_by_user;
  }
  // Most jobs of a site with a default have no devices, and need not each ask slurmctld about them.
  const bool has_devices = std::ranges::count(step.fence.devices.job.grants, true) > 0;
  if (has_devices && request.gres_flag() == PINFOLD_DISABLE_BINDING) {
    placement.say_unmet(PINFOLD_OPTION_CPU, message("the job has --gres-flags=disable-binding"));
    return Reason::disabled_by_job;
  }
  give_masks(own_cores(step, placement), placement);
  return Reason::laid_out;
}

// Moves tasks where that brings them nearer to their devices, and nobody has said otherwise.
Reason pair_if_allowed(const FencedStep& step, Placement& placement) {
  if (const auto obstacle = obstacle_to_pairing(step)) return *obstacle;
  const auto paired = pair_tasks(step, placement.tasks);
  if (!paired) return Reason::no_better;

  const pinfold_gres_flag flag = step.request.gres_flag();
  if (flag == PINFOLD_DISABLE_BINDING) return Reason::disabled_by_job;
  if (flag == PINFOLD_NO_ANSWER) {
    placement.notes.push_back(
        message("slurmctld did not give the job's --gres-flags in time, so tasks stay where Slurm put them"));
    return Reason::no_answer;
  }
  give_masks(*paired, placement);
  return Reason::paired;
}

bool follows_workers(const FencedStep& step, const Placement& placement) {
  const pinfold_step_kind kind = step.allocation().kind;
  if (kind == PINFOLD_EXTERN || step.gpus().size() < 2) return false;
  if (!asks_to_follow_workers(step.node.settings, step.request)) return false;
  if (kind == PINFOLD_TASKS) return placement.reason == Reason::laid_out;
  return step.request.gres_flag() != PINFOLD_DISABLE_BINDING;
}

void check_inside(const Fence& fence, const Placement& placement) {
  if (!placement.moves_tasks()) return;
  for (const TaskPlacement& task : placement.tasks) {
    if (!task.cpus.empty() && task.cpus.within(fence.cpus.step)) continue;
    throw Error("a task would get CPUs '{}', and the step has {}", task.cpus.list(), fence.cpus.step.list());
  }
}

Placement improved_placement(const FencedStep& step) {
  Placement placement = slurms_placement(step);
  // A batch script or a shell keeps its CPUs and variables, and passes the options on to its steps.
  if (step.allocation().kind == PINFOLD_TASKS) {
    const pinfold_options options = options_in_effect(step.node, step.request);
    placement.options = options.set;
    placement.users_options = options.listed;
  }
  std::optional<Reason> reason;
  if (placement.has(PINFOLD_OPTION_CPU)) reason = lay_out_if_allowed(step, placement);
  placement.reason = reason ? *reason : pair_if_allowed(step, placement);
  add_task_settings(step, placement);
  placement.follows_workers = follows_workers(step, placement);

  const std::string& cpu_bind = step.request.asked_cpu_bind;
  const bool asked_to_bind = !cpu_bind.empty() && cpu_bind != "none";
  if (asked_to_bind && !step.node.config.has_affinity_plugin && placement.reason != Reason::laid_out) {
    placement.warnings.push_back(
        message("--cpu-bind={} has no effect, as TaskPlugin lacks task/affinity", cpu_bind));
  }
  check_inside(step.fence, placement);
  return placement;
}

}  // namespace

void Placement::say_unmet(pinfold_option option, const std::string& cause) {
  if (user_gave(option)) {
    warnings.push_back(message("--pinfold={} cannot be met: {}", option_names(option), cause));
  } else if (has(option)) {
    skipped.push_back(message("default={} is not met: {}", option_names(option), cause));
  }
}

pinfold_options options_in_effect(const Node& node, const PlacementRequest& request) {
  const pinfold_options options = request.options(node.settings);
  if (options.bad_size == 0) return options;
  const std::string_view bad = std::string_view(options.bad, options.bad_size).substr(0, 40);
  throw Error("'{}' in {} is not one of the options {}", bad, "--pinfold or " PINFOLD_OPTIONS_VARIABLE,
              PINFOLD_GOOD_OPTIONS);
}

// Binding workers would slow a rank that prepares data on all cores. So a site's default=cpu binds them only
// together with follow-workers=on.
bool asks_to_follow_workers(const pinfold_settings& settings, const PlacementRequest& request) {
  const pinfold_options options = request.options(settings);
  return ((settings.follows_workers ? options.set : options.listed) & PINFOLD_OPTION_CPU) != 0;
}

std::vector<CpuSet> Placement::masks() const {
  std::vector<CpuSet> all;
  all.reserve(tasks.size());
  for (const TaskPlacement& task : tasks) all.push_back(task.cpus);
  return all;
}

Placement place(const FencedStep& step) try {
  return improved_placement(step);
} catch (const std::exception& cause) {
  Placement placement = slurms_placement(step);
  placement.reason = Reason::failed;
  placement.warnings.push_back(message("tasks stay where Slurm put them: {}", cause.what()));
  return placement;
}

void assign_devices(const FencedStep& step, const TaskFences& fences, Placement& placement) {
  const std::vector<Grants>& named = step.request.named_devices;
  const std::vector<Gres> gpus = step.gpus_as_counted();
  bool all_have_all_gpus = true;
  for (std::size_t at = 0; at < placement.tasks.size(); ++at) {
    TaskPlacement& task = placement.tasks[at];
    task.own_devices = fences[at].grants;
    if (!named.empty() && named[at].empty()) {
      task.own_devices.clear();
    } else if (!named.empty()) {
      const Grants in_variables = as_the_runtime_reads(step.node.devices, step.grants(), gpus, named[at]);
      task.own_devices = limited_to(task.own_devices, in_variables);
    }
    all_have_all_gpus = all_have_all_gpus && std::ranges::all_of(gpus, [&](const Gres& gpu) {
                          return gpu.granted(task.own_devices);
                        });
  }
  // Each task's list is allocated once. Replacing them would leave holes all over slurmstepd's heap, and
  // every later fork would then copy more pages.
  const bool share_gpus = all_have_all_gpus && gpus.size() > 1 && placement.tasks.size() > 1;
  std::vector<Grants> shares;
  if (share_gpus) shares = shares_by_rank(step.grants(), gpus, placement.tasks.size());
  for (std::size_t at = 0; at < placement.tasks.size(); ++at) {
    TaskPlacement& task = placement.tasks[at];
    task.target_devices = share_gpus ? limited_to(task.own_devices, std::move(shares[at])) : task.own_devices;
  }
}

bool has_gpus_to_itself(const Node& node, const Placement& placement, std::size_t task) {
  const std::vector<Gres> gpus = granted_gres(node.devices, placement.seen_by(placement.tasks.at(task)));
  const auto sees_one = [&](const TaskPlacement& each) {
    return std::ranges::any_of(gpus, [&](const Gres& gpu) { return gpu.granted(placement.seen_by(each)); });
  };
  return gpus.size() > 1 && std::ranges::count_if(placement.tasks, sees_one) == 1;
}

Proximities judge_tasks(const Node& node, std::span<const TaskPlacement> tasks) {
  const Locality locality(node.machine, node.devices);
  Proximities all;
  all.reserve(tasks.size());
  for (const TaskPlacement& task : tasks) {
    const TaskPlacement* before = all.empty() ? nullptr : &task - 1;
    if (before != nullptr && before->target_devices == task.target_devices && before->cpus == task.cpus) {
      all.push_back(all.back());
    } else if (task.target_devices.size() != node.devices.size()) {
      all.emplace_back(Proximity{});
    } else {
      all.push_back(locality.judge(task.target_devices, task.cpus));
    }
  }
  return all;
}

}  // namespace pinfold
