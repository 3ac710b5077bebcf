// The job's and the step's cpusets, and task/affinity's masks inside them.
#include <algorithm>

#include "plan/plan.h"

namespace pinfold {
namespace {

// The cores that the step may use, when the controller has named some that do not exist.
CoreSet survive_stale_geometry(const Machine& machine, const Request& request, CpuPlan& plan) {
  const unsigned ours = machine.geometry().cores();
  const std::string theirs = request.slurmctld_cores > ours
                                 ? std::to_string(request.slurmctld_cores)
                                 : formatted("{} or more", request.job_cores.extent());
  const std::string stale =
      message("slurmctld counts {} cores on this node and slurmd counts {}: restart slurmctld", theirs, ours);
  if (!machine.all_cores().within(request.job_cores)) throw NodeFault("{}", stale);
  plan.warnings.push_back(message("{}. This job holds every core, so it runs", stale));
  return request.step_cores.extent() <= ours ? request.step_cores : machine.all_cores();
}

void leave_out_offline(const Machine& machine, const CoreSet& step_cores, const CpuSet& online,
                       CpuPlan& plan) {
  plan.job &= online;
  if (plan.step.within(online)) return;
  const CoreSet dead = step_cores - machine.cores_of(online);
  if (!dead.empty()) {
    throw NodeFault("allocated cores {} are offline (CPUs {}): bring them online, or correct the node line",
                    dead.list(), machine.cpus_of(dead).list());
  }
  plan.warnings.push_back(
      message("allocated CPUs {} are offline, so the step runs without them", (plan.step - online).list()));
  plan.step &= online;
}

// Stands in for masks that task/affinity made from a wrong table: as wide as those, in core order.
std::vector<CpuSet> deal_masks(const Machine& machine, const CoreSet& cores, const Request& request) {
  std::vector<Cpu> order;
  for (const Core core : cores) std::ranges::copy(machine.cpus_of(core), std::back_inserter(order));
  if (request.masks.size() == 1 && (request.tasks > 1 || request.kind != PINFOLD_TASKS)) {
    return {machine.cpus_of(cores)};
  }
  std::size_t width = std::max<std::size_t>(request.cpus_per_task, order.size() / request.tasks);
  width = std::clamp<std::size_t>(width, 1, order.size());
  std::vector<CpuSet> masks(request.tasks);
  for (std::size_t at = 0; at < masks.size() * width; ++at) masks[at / width].add(order[at % order.size()]);
  return masks;
}

void withhold_reserved(const CpuSet& reserved, const Request& request, CpuPlan& plan) {
  const CpuSet clash = plan.step & reserved;
  if (clash.empty()) return;
  const CpuSet left = plan.step - reserved;
  const bool each_keeps_one =
      left.size() >= std::min(request.tasks, plan.step.size()) &&
      std::ranges::all_of(plan.masks, [&](const CpuSet& mask) { return mask.meets(left); });
  if (each_keeps_one) {
    plan.step = left;
    plan.notes.push_back(
        message("slurmctld allocated reserved CPUs {}, which the step does not get: restart slurmctld",
                clash.list()));
  } else {
    plan.notes.push_back(message(
        "slurmctld allocated reserved CPUs {}, and the step cannot run without them: restart slurmctld",
        clash.list()));
  }
}

}  // namespace

CpuPlan plan_cpus(const Machine& machine, const NodeConfig& config, const Request& request,
                  const CpuSet& online, std::span<const Cpu> slurm_table) {
  CpuPlan plan{.job = machine.cpus_of(request.job_cores),
               .step = machine.cpus_of(request.step_cores),
               .masks = request.masks,
               .warnings = {},
               .notes = {}};
  if (!config.cgroup.constrain_cores) return plan;

  const bool stale = request.job_cores.extent() > machine.geometry().cores();
  const CoreSet step_cores = stale ? survive_stale_geometry(machine, request, plan) : request.step_cores;
  if (step_cores.empty() || !step_cores.within(request.job_cores)) {
    throw Error("the step's cores '{}' are not among the job's '{}'", step_cores.list(),
                request.job_cores.list());
  }
  if (stale) plan.step = machine.cpus_of(step_cores);
  const CpuSet allocated = plan.step;

  const bool sound = machine.agrees_with(slurm_table, step_cores);
  if (!sound && !plan.masks.empty() && !request.masks_are_users) {
    plan.masks = deal_masks(machine, step_cores, request);
  }
  leave_out_offline(machine, step_cores, online, plan);
  if (!request.own_core_spec) {
    withhold_reserved(machine.cpus_of(config.reservation.cores(machine)), request, plan);
  }

  // A mask with no CPU of the step would stop its task from starting.
  if (stale || !sound || plan.step != allocated) {
    for (CpuSet& mask : plan.masks) mask = mask.meets(plan.step) ? mask & plan.step : plan.step;
  }
  return plan;
}

}  // namespace pinfold
