#include "place/placement.h"

#include <algorithm>

#include "place/gpu_shares.h"
#include "place/layout.h"
#include "place/pairing.h"
#include "place/task_settings.h"

namespace pinfold {
namespace {

// What each task would use if all had all of the step's GPUs.
std::vector<Grants> shares_by_rank(const FencedStep& step) {
  const std::vector<Gres> gpus =
      gpus_in_runtime_order(step.node.devices, step.grants(), step.request.gpu_variables);
  return shares_by_rank(step.grants(), gpus, step.allocation().tasks);
}

void give_masks(std::span<const CpuSet> masks, Placement& placement) {
  for (std::size_t at = 0; at < placement.tasks.size(); ++at)
    placement.tasks[at].cpus = masks[at % masks.size()];
}

Placement slurms_placement(const FencedStep& step) {
  Placement placement;
  placement.tasks.resize(step.allocation().tasks);
  assign_devices(step, step.fence.tasks, placement);
  if (!step.fence.masks.empty()) {
    give_masks(step.fence.masks, placement);
  } else if (step.request.cpu_bind_kind != PINFOLD_BIND_OTHER) {
    give_masks({step.fence.fences_cpus ? &step.fence.cpus.step : &step.node.online, 1}, placement);
  }
  return placement;
}

// A batch script or a shell only passes the words on to the steps that it starts.
unsigned words_in_effect(const FencedStep& step) {
  if (step.allocation().kind != PINFOLD_TASKS) return 0;
  if (!step.request.asked_words) return step.node.settings.default_words;
  const pinfold_words words = pinfold_read_words(step.request.asked_words->c_str());
  if (words.bad_size == 0) return words.set;
  const std::string_view bad = std::string_view(words.bad, words.bad_size).substr(0, 40);
  throw Error("'{}' in {} is not one of the words {}", bad, "--pinfold or " PINFOLD_WORDS_VARIABLE,
              PINFOLD_GOOD_WORDS);
}

TaskDemand demand_of(const FencedStep& step) {
  const PlacementRequest& request = step.request;
  TaskDemand demand{step.allocation().tasks, 0, request.threads_per_core};
  if (!request.gave_cpus_per_task) return demand;
  unsigned threads_per_cpu = step.node.machine.geometry().threads_per_cpu();
  if (request.threads_per_core != 0) threads_per_cpu = std::min(threads_per_cpu, request.threads_per_core);
  demand.threads_per_task = step.allocation().cpus_per_task * threads_per_cpu;
  return demand;
}

// The word `cpu`.
Reason lay_out_if_allowed(const FencedStep& step, Placement& placement) {
  const PlacementRequest& request = step.request;
  if (request.user_chose_cpus() || (!request.asked_words && request.asked_placement)) {
    say_unmet(request, "cpu", message("--cpu-bind stands"), placement);
    return Reason::chosen_by_user;
  }
  // Most jobs of a site with a default have no devices, and need not each ask slurmctld about them.
  const bool has_devices = std::ranges::count(step.fence.devices.job.grants, true) > 0;
  if (has_devices && request.gres_flag() == PINFOLD_DISABLE_BINDING) {
    say_unmet(request, "cpu", message("the job has --gres-flags=disable-binding"), placement);
    return Reason::disabled_by_job;
  }

  // Where devices follow the CPUs, Slurm will give each task those beside the share that it is put next to.
  std::vector<Grants> targets(placement.tasks.size());
  std::ranges::transform(placement.tasks, targets.begin(), &TaskPlacement::target_devices);
  if (step.allocation().device_binding == DeviceBinding::follows_cpus) targets = shares_by_rank(step);

  const CpuSlots slots =
      cut_into_slots(step.topology(), step.fence.cpus.step & step.node.online, demand_of(step));
  if (slots.tasks_per_slot > 1) {
    say_unmet(request, "cpu", message("the tasks want more CPUs than the step has, so some share them"),
              placement);
  }
  const Locality locality(step.node.machine, step.node.devices);
  give_masks(lay_out(step.topology(), slots, locality.reaches(targets)), placement);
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

void check_inside(const Fence& fence, const Placement& placement) {
  if (!placement.moves_tasks()) return;
  for (const TaskPlacement& task : placement.tasks) {
    if (!task.cpus.empty() && task.cpus.within(fence.cpus.step)) continue;
    throw Error("a task would get CPUs '{}', and the step has {}", task.cpus.list(), fence.cpus.step.list());
  }
}

Placement improved_placement(const FencedStep& step) {
  Placement placement = slurms_placement(step);
  placement.words = words_in_effect(step);
  if ((placement.words & PINFOLD_WORD_CPU) != 0) {
    placement.reason = lay_out_if_allowed(step, placement);
  } else {
    placement.reason = pair_if_allowed(step, placement);
  }
  add_task_settings(step, placement);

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
  const std::vector<Gres> gpus = granted_gres(step.node.devices, step.grants());
  bool all_have_all_gpus = true;
  for (std::size_t at = 0; at < placement.tasks.size(); ++at) {
    TaskPlacement& task = placement.tasks[at];
    task.own_devices = fences[at].grants;
    if (!named.empty())
      task.own_devices = named[at].empty() ? Grants() : limited_to(task.own_devices, named[at]);
    task.target_devices = task.own_devices;
    all_have_all_gpus = all_have_all_gpus && std::ranges::all_of(gpus, [&](const Gres& gpu) {
                          return gpu.granted(task.own_devices);
                        });
  }
  if (!all_have_all_gpus || gpus.size() < 2 || placement.tasks.size() < 2) return;
  std::vector<Grants> shares = shares_by_rank(step);
  for (std::size_t at = 0; at < placement.tasks.size(); ++at) {
    placement.tasks[at].target_devices = limited_to(placement.tasks[at].own_devices, std::move(shares[at]));
  }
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
