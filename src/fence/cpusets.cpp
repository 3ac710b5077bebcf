// The job's and the step's cpusets.
#include <algorithm>

#include "base/plural.h"
#include "fence/parts.h"

namespace pinfold {
namespace {

// slurmctld has allocated cores that do not exist. The job may run only if it holds every core that does,
// since it then cannot collide with another job. Returns the cores of its step.
CoreSet survive_stale_geometry(const Machine& machine, const StepAllocation& allocation, Fence& fence) {
  const unsigned ours = machine.geometry().cores();
  std::string theirs = std::to_string(allocation.slurmctld_cores);
  if (allocation.slurmctld_cores <= ours) theirs = formatted("{} or more", allocation.job_cores.extent());
  const std::string stale =
      message("slurmctld counts {} cores on this node and slurmd counts {}: restart slurmctld", theirs, ours);
  if (!machine.all_cores().within(allocation.job_cores)) throw NodeFault("{}", stale);
  fence.warnings.push_back(message("{}. This job holds every core, so it runs", stale));
  if (allocation.step_cores.within(machine.all_cores())) return allocation.step_cores;
  return machine.all_cores();
}

void leave_out_offline(const Node& node, const CoreSet& step_cores, Fence& fence) {
  fence.cpus.job &= node.online;
  const CpuSet offline = fence.cpus.step - node.online;
  if (offline.empty()) return;
  const CoreSet dead = step_cores - node.machine.cores_of(node.online);
  if (!dead.empty()) {
    throw NodeFault("allocated {} offline ({}): bring the CPUs online, or correct the node line",
                    numbered_is("core", dead), numbered("CPU", node.machine.cpus_of(dead)));
  }
  fence.warnings.push_back(
      message("allocated {} offline, so the step runs on fewer", numbered_is("CPU", offline)));
  fence.cpus.step -= offline;
}

void leave_out_withheld(const Node& node, const CpuSet& reserved, Fence& fence) {
  const CpuSet withheld = fence.cpus.step & node.withheld;
  if (withheld.empty()) return;
  if (withheld == fence.cpus.step) {
    const std::string cause = message(
        "a cgroup above Slurm's withholds CPUs {}, which are all that the step has: lift that limit, such "
        "as AllowedCPUs on system.slice, or reserve those cores with CpuSpecList",
        withheld.list());
    // A site may well withhold reserved cores, and a user who asks for them with --core-spec must not drain
    // the node.
    if (withheld.within(reserved)) throw Error("{}", cause);
    throw NodeFault("{}", cause);
  }
  fence.warnings.push_back(message(
      "a cgroup above Slurm's withholds allocated CPUs {}, so the step runs without them", withheld.list()));
  fence.cpus.step -= withheld;
}

void leave_out_reserved(const CpuSet& reserved, Fence& fence) {
  const CpuSet clash = fence.cpus.step & reserved;
  if (clash.empty()) return;
  const CpuSet left = fence.cpus.step - reserved;
  const bool enough_are_left = left.size() >= std::min(fence.allocation.tasks, fence.cpus.step.size());
  const bool each_mask_keeps_one =
      std::ranges::all_of(fence.masks, [&](const CpuSet& mask) { return mask.meets(left); });
  if (enough_are_left && each_mask_keeps_one) {
    fence.cpus.step = left;
    fence.notes.push_back(
        message("slurmctld allocated reserved CPUs {}, which the step does not get: restart slurmctld",
                clash.list()));
  } else {
    fence.notes.push_back(message(
        "slurmctld allocated reserved CPUs {}, and the step cannot run without them: restart slurmctld",
        clash.list()));
  }
}

// For when task/affinity has made its masks from a wrong table. Each task gets an equal share, in core order.
std::vector<CpuSet> deal_masks(const Machine& machine, const CoreSet& cores,
                               const StepAllocation& allocation) {
  const bool one_for_all =
      allocation.masks.size() == 1 && (allocation.tasks > 1 || allocation.kind != PINFOLD_TASKS);
  if (one_for_all) return {machine.cpus_of(cores)};

  std::vector<Cpu> order;
  for (const Core core : cores) std::ranges::copy(machine.cpus_of(core), std::back_inserter(order));
  const std::size_t share = std::max<std::size_t>(allocation.cpus_per_task, order.size() / allocation.tasks);
  const std::size_t width = std::clamp<std::size_t>(share, 1, order.size());
  std::vector<CpuSet> masks(allocation.tasks);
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

void add_cpusets(const Node& node, Fence& fence) {
  const StepAllocation& allocation = fence.allocation;
  const Machine& machine = node.machine;
  if (const CpuSet added = node.online - machine.topology().online; !added.empty()) {
    fence.notes.push_back(
        message("{} came online after slurmd started, and no job gets more CPUs until it is restarted",
                numbered("CPU", added)));
  }
  fence.cpus = {machine.cpus_of(allocation.job_cores), machine.cpus_of(allocation.step_cores)};
  fence.masks = allocation.masks;
  fence.fences_cpus = node.config.cgroup.constrain_cores;
  if (!fence.fences_cpus) return;

  CoreSet step_cores = allocation.step_cores;
  const bool stale = allocation.job_cores.extent() > machine.geometry().cores();
  if (stale) {
    step_cores = survive_stale_geometry(machine, allocation, fence);
    fence.cpus.step = machine.cpus_of(step_cores);
  }
  if (step_cores.empty() || !step_cores.within(allocation.job_cores)) {
    throw Error("the step's cores '{}' are not among the job's '{}'", step_cores.list(),
                allocation.job_cores.list());
  }
  const CpuSet allocated = fence.cpus.step;

  const bool masks_are_right =
      !allocation.has_stale_masks && machine.agrees_with(node.slurmd_table, step_cores);
  if (!masks_are_right && !fence.masks.empty() && !allocation.user_named_cpus)
    fence.masks = deal_masks(machine, step_cores, allocation);

  const CpuSet reserved = machine.cpus_of(node.config.reservation.cores(machine));
  leave_out_offline(node, step_cores, fence);
  leave_out_withheld(node, reserved, fence);
  if (!allocation.own_core_spec) leave_out_reserved(reserved, fence);
  if (stale || !masks_are_right || fence.cpus.step != allocated) fit_masks(fence.cpus.step, fence.masks);
}

}  // namespace pinfold
