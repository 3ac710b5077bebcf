#include "plan/cpusets.h"

#include <algorithm>

namespace pinfold {
namespace {

// slurmctld has allocated cores that do not exist. Only a job that holds all real ones cannot collide with
// another. Returns the cores of its step.
CoreSet survive_stale_geometry(const Machine& machine, const StepRequest& request, StepPlan& plan) {
  const unsigned ours = machine.geometry().cores();
  std::string theirs = std::to_string(request.slurmctld_cores);
  if (request.slurmctld_cores <= ours) theirs = formatted("{} or more", request.job_cores.extent());
  const std::string stale =
      message("slurmctld counts {} cores on this node and slurmd counts {}: restart slurmctld", theirs, ours);
  if (!machine.all_cores().within(request.job_cores)) throw NodeFault("{}", stale);
  plan.warnings.push_back(message("{}. This job holds every core, so it runs", stale));
  if (request.step_cores.within(machine.all_cores())) return request.step_cores;
  return machine.all_cores();
}

void leave_out_offline(const Node& node, const CoreSet& step_cores, StepPlan& plan) {
  plan.cpus.job &= node.online;
  const CpuSet offline = plan.cpus.step - node.online;
  if (offline.empty()) return;
  const CoreSet dead = step_cores - node.machine.cores_of(node.online);
  if (!dead.empty()) {
    throw NodeFault("allocated cores {} are offline (CPUs {}): bring them online, or correct the node line",
                    dead.list(), node.machine.cpus_of(dead).list());
  }
  plan.warnings.push_back(
      message("allocated CPUs {} are offline, so the step runs without them", offline.list()));
  plan.cpus.step -= offline;
}

void leave_out_withheld(const Node& node, const CpuSet& reserved, StepPlan& plan) {
  const CpuSet withheld = plan.cpus.step & node.withheld;
  if (withheld.empty()) return;
  if (withheld == plan.cpus.step) {
    const std::string cause = message(
        "a cgroup above Slurm's withholds CPUs {}, which are all that the step has: lift that limit, such "
        "as AllowedCPUs on system.slice, or reserve those cores with CpuSpecList",
        withheld.list());
    // Reserved cores are rightly withheld. A user who asks for them with --core-spec must not drain the node.
    if (withheld.within(reserved)) throw Error("{}", cause);
    throw NodeFault("{}", cause);
  }
  plan.warnings.push_back(message(
      "a cgroup above Slurm's withholds allocated CPUs {}, so the step runs without them", withheld.list()));
  plan.cpus.step -= withheld;
}

void leave_out_reserved(const CpuSet& reserved, unsigned tasks, const std::vector<CpuSet>& masks,
                        StepPlan& plan) {
  const CpuSet clash = plan.cpus.step & reserved;
  if (clash.empty()) return;
  const CpuSet left = plan.cpus.step - reserved;
  const bool enough_are_left = left.size() >= std::min(tasks, plan.cpus.step.size());
  const bool each_mask_keeps_one =
      std::ranges::all_of(masks, [&](const CpuSet& mask) { return mask.meets(left); });
  if (enough_are_left && each_mask_keeps_one) {
    plan.cpus.step = left;
    plan.notes.push_back(
        message("slurmctld allocated reserved CPUs {}, which the step does not get: restart slurmctld",
                clash.list()));
  } else {
    plan.notes.push_back(message(
        "slurmctld allocated reserved CPUs {}, and the step cannot run without them: restart slurmctld",
        clash.list()));
  }
}

// For when task/affinity has made its masks from a wrong table. Each task gets an equal share, in core order.
std::vector<CpuSet> deal_masks(const Machine& machine, const CoreSet& cores, const StepRequest& request) {
  const bool one_for_all =
      request.masks.size() == 1 && (request.tasks() > 1 || request.kind != PINFOLD_TASKS);
  if (one_for_all) return {machine.cpus_of(cores)};

  std::vector<Cpu> order;
  for (const Core core : cores) std::ranges::copy(machine.cpus_of(core), std::back_inserter(order));
  const std::size_t share = std::max<std::size_t>(request.cpus_per_task, order.size() / request.tasks());
  const std::size_t width = std::clamp<std::size_t>(share, 1, order.size());
  std::vector<CpuSet> masks(request.tasks());
  for (std::size_t at = 0; at < masks.size() * width; ++at) masks[at / width].add(order[at % order.size()]);
  return masks;
}

// task/affinity cannot start a task whose mask has no CPU of the cpuset, so such a task gets all of them.
void fit_masks(const CpuSet& cpuset, std::vector<CpuSet>& masks) {
  for (CpuSet& mask : masks) {
    mask &= cpuset;
    if (mask.empty()) mask = cpuset;
  }
}

}  // namespace

void add_cpusets(const Node& node, const StepRequest& request, StepPlan& plan, std::vector<CpuSet>& masks) {
  const Machine& machine = node.machine;
  if (const CpuSet added = node.online - machine.topology().online; !added.empty()) {
    plan.notes.push_back(
        message("CPUs {} came online after slurmd started, and no job gets them until it is restarted",
                added.list()));
  }
  plan.cpus = {machine.cpus_of(request.job_cores), machine.cpus_of(request.step_cores)};
  plan.fences_cpus = node.config.cgroup.constrain_cores;
  if (!plan.fences_cpus) return;

  CoreSet step_cores = request.step_cores;
  const bool stale = request.job_cores.extent() > machine.geometry().cores();
  if (stale) {
    step_cores = survive_stale_geometry(machine, request, plan);
    plan.cpus.step = machine.cpus_of(step_cores);
  }
  if (step_cores.empty() || !step_cores.within(request.job_cores)) {
    throw Error("the step's cores '{}' are not among the job's '{}'", step_cores.list(),
                request.job_cores.list());
  }
  const CpuSet allocated = plan.cpus.step;

  const bool table_is_right = machine.agrees_with(node.slurmd_table, step_cores);
  if (!table_is_right && !masks.empty() && !request.user_named_cpus())
    masks = deal_masks(machine, step_cores, request);

  const CpuSet reserved = machine.cpus_of(node.config.reservation.cores(machine));
  leave_out_offline(node, step_cores, plan);
  leave_out_withheld(node, reserved, plan);
  if (!request.own_core_spec) leave_out_reserved(reserved, request.tasks(), masks, plan);
  if (stale || !table_is_right || plan.cpus.step != allocated) fit_masks(plan.cpus.step, masks);
}

}  // namespace pinfold
