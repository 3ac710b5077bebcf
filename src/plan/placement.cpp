#include "plan/placement.h"

#include <algorithm>

#include "pinfold/words.h"
#include "plan/gpu_shares.h"
#include "plan/layout.h"
#include "plan/masks.h"
#include "plan/pairing.h"
#include "plan/task_settings.h"

namespace pinfold {
namespace {

// What each task would be meant to use if all had all of the step's GPUs.
std::vector<Grants> shares_by_rank(const Node& node, const StepRequest& request, const StepPlan& plan) {
  const Grants& step_grants = plan.devices.step.grants;
  const std::vector<GpuFiles> gpus = gpus_in_runtime_order(node.devices, step_grants, request);
  std::vector<Grants> shares(plan.tasks.size());
  for (std::size_t at = 0; at < shares.size(); ++at) {
    const GpuShare share = gpus.empty() ? GpuShare{} : share_of(at, shares.size(), gpus.size());
    shares[at] = limited_to_share(step_grants, gpus, share);
  }
  return shares;
}

void add_meant_devices(const Node& node, const StepRequest& request, StepPlan& plan) {
  const Grants& step_grants = plan.devices.step.grants;
  const auto has_all_gpus = [&](const TaskPlan& task) {
    if (task.own_devices.empty()) return false;
    for (std::size_t at = 0; at < step_grants.size(); ++at) {
      if (step_grants[at] && !task.own_devices[at] && node.devices[at].name == "gpu") return false;
    }
    return true;
  };
  if (!std::ranges::all_of(plan.tasks, has_all_gpus)) {
    for (TaskPlan& task : plan.tasks) task.meant_devices = task.own_devices;
    return;
  }
  std::vector<Grants> shares = shares_by_rank(node, request, plan);
  for (std::size_t at = 0; at < plan.tasks.size(); ++at) {
    plan.tasks[at].meant_devices = limited_to(plan.tasks[at].own_devices, std::move(shares[at]));
  }
}

// Returns the masks of the word `cpu`. Where devices follow the CPUs, Slurm will give each task those
// beside the share that it is put next to.
std::vector<CpuSet> lay_out_tasks(const Node& node, const StepRequest& request, StepPlan& plan) {
  const Locality locality(node.machine, node.devices);
  std::vector<Grants> targets(plan.tasks.size());
  if (request.device_binding == DeviceBinding::follows_cpus) {
    targets = shares_by_rank(node, request, plan);
  } else {
    std::ranges::transform(plan.tasks, targets.begin(), &TaskPlan::meant_devices);
  }

  Appetite appetite{request.tasks(), 0, request.threads_per_core};
  if (request.gave_cpus_per_task) {
    const unsigned threads_per_cpu = node.machine.geometry().threads_per_cpu();
    const unsigned used =
        request.threads_per_core == 0 ? threads_per_cpu : std::min(threads_per_cpu, request.threads_per_core);
    appetite.threads_per_task = request.cpus_per_task * used;
  }
  const Topology& topology = node.machine.topology();
  const Seating seating = cut_into_seats(topology, plan.cpus.step & node.online, appetite);
  if (seating.tasks_per_seat > 1) {
    say_unmet(request, "cpu", message("the tasks want more CPUs than the step has, so some share them"),
              plan);
  }
  return lay_out(topology, seating, locality.reaches(targets));
}

// Why the word `cpu` must not act, if it must not.
std::optional<Placement> obstacle_to_layout(const Node& node, const StepRequest& request, StepPlan& plan) {
  const bool sites_word = !request.asked_words;
  if (request.user_chose_cpus() || (sites_word && request.asked_placement)) {
    say_unmet(request, "cpu", message("--cpu-bind stands"), plan);
    return Placement::chosen_by_user;
  }
  if (!plan.cpus.step.meets(node.online)) return Placement::immovable;
  // Most jobs of a site with a default have no devices, and need not each ask slurmctld about them.
  const bool has_devices = std::ranges::count(plan.devices.job.grants, true) > 0;
  if (has_devices && !request.gres_flag) plan.wants_gres_flag = true;
  if (request.gres_flag == PINFOLD_DISABLE_BINDING) {
    say_unmet(request, "cpu", message("the job has --gres-flags=disable-binding"), plan);
    return Placement::disabled_by_job;
  }
  return std::nullopt;
}

// Replaces `masks` where that brings tasks nearer to their devices, and nobody has said otherwise.
Placement pair_if_wanted(const Node& node, const StepRequest& request, StepPlan& plan,
                         std::vector<CpuSet>& masks) {
  if (const auto obstacle = obstacle_to_pairing(node.config, request)) return *obstacle;
  auto paired = pair_tasks(node, request, plan, masks);
  if (!paired) return Placement::no_better;

  plan.wants_gres_flag = !request.gres_flag;
  if (request.gres_flag == PINFOLD_DISABLE_BINDING) return Placement::disabled_by_job;
  if (request.gres_flag == PINFOLD_NO_ANSWER) {
    plan.notes.push_back(
        message("slurmctld did not give the job's --gres-flags in time, so tasks stay where Slurm put them"));
    return Placement::no_answer;
  }
  masks = std::move(*paired);
  return Placement::paired;
}

// task/affinity applies the masks where it was going to apply some. Otherwise each task does it.
void hand_out_masks(const Node& node, const StepRequest& request, const std::vector<CpuSet>& masks,
                    StepPlan& plan) {
  if (request.masks.empty()) {
    plan.tasks_bind_themselves = !masks.empty();
  } else if (masks != request.masks) {
    plan.new_masks = print_masks(masks);
  }
  if (masks.empty() && request.cpu_bind_kind == PINFOLD_BIND_OTHER) return;
  const CpuSet& unbound = plan.fences_cpus ? plan.cpus.step : node.online;
  for (std::size_t at = 0; at < plan.tasks.size(); ++at) {
    plan.tasks[at].cpus = masks.empty() ? unbound : masks[at % masks.size()];
  }
}

}  // namespace

void add_placement(const Node& node, const StepRequest& request, std::vector<CpuSet> masks, StepPlan& plan) {
  add_meant_devices(node, request, plan);

  if ((plan.words & PINFOLD_WORD_CPU) == 0) {
    plan.placement = pair_if_wanted(node, request, plan, masks);
  } else if (const auto obstacle = obstacle_to_layout(node, request, plan)) {
    plan.placement = *obstacle;
  } else {
    masks = lay_out_tasks(node, request, plan);
    plan.placement = Placement::laid_out;
  }
  hand_out_masks(node, request, masks, plan);

  const bool asked_to_bind = !request.asked_cpu_bind.empty() && request.asked_cpu_bind != "none";
  if (asked_to_bind && !node.config.has_affinity_plugin && plan.placement != Placement::laid_out) {
    plan.warnings.push_back(
        message("--cpu-bind={} has no effect, as TaskPlugin lacks task/affinity", request.asked_cpu_bind));
  }
}

}  // namespace pinfold
