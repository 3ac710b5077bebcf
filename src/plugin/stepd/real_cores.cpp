#include "plugin/stepd/real_cores.h"

#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "place/core_choice.h"
#include "plugin/cores/node_store.h"
#include "plugin/host/host.h"
#include "spool/core_file.h"
#include "system/job_cgroups.h"
#include "system/root.h"

namespace pinfold {
namespace {

NodeCoreStore open_store(const pinfold_host& host, const Node& node, const Spool& spool,
                         const StepCgroups& cgroups, const pinfold_step& step) {
  JobTree tree{spool.node, rooted(cgroups.mount_directory()), cgroups.v1()};
  OwnStep own{cgroups.cpuset_directory(cgroups.job()), cgroups.cpuset_directory(cgroups.step()), getpid(),
              step.kind == PINFOLD_EXTERN};
  if (!tree.v1) {
    own.step = parent_of(own.step);
    tree.scopes = {parent_of(own.job)};
  }
  return {host, spool, node.machine, std::move(tree), std::move(own)};
}

CoreRequest request_of(const Node& node, const StepCgroups& cgroups, std::uint32_t job_id,
                       const StepAllocation& allocation) {
  const Machine& machine = node.machine;
  const CpuSet available = node.online - node.withheld;
  CoreRequest request{job_id, allocation.job_cores, allocation.job_grants,
                      cgroups.cpuset_directory(cgroups.job())};
  request.keeps_identity =
      allocation.own_core_spec || allocation.slurmctld_cores != machine.geometry().cores();
  request.unreserved = machine.all_cores() - node.config.reservation.cores(machine);
  request.usable = request.unreserved & machine.cores_of(available);
  request.intact = request.usable - machine.cores_of(machine.topology().online - available);
  return request;
}

// Nothing while the node maps no cores.
std::optional<CorePairs> find_pairs(const pinfold_host& host, const Node& node, const Spool& spool,
                                    const StepCgroups& cgroups, const pinfold_step& step,
                                    const StepAllocation& allocation) {
  const bool has_cpuset = node.config.cgroup.constrain_cores;
  // srun --no-allocate makes up a core, so its step records that it holds none.
  if (step.has_no_allocation) {
    if (has_cpuset) open_store(host, node, spool, cgroups, step).record({step.job_id});
    return std::nullopt;
  }
  if (!has_cpuset || step.in_job_namespace) {
    if (has_identity_mark(spool)) return std::nullopt;
    const CoreRequest request = request_of(node, cgroups, step.job_id, allocation);
    const CoreSet fenced = has_cpuset ? node.machine.cores_of(cpuset_of(request.cgroup)) : CoreSet();
    return inherit_cores(read_running_ledger(spool).value_or(CoreLedger()), request, fenced);
  }
  NodeCoreStore store = open_store(host, node, spool, cgroups, step);
  if (hold_identity(store, {step.job_id, identity_pairs(allocation.job_cores), allocation.job_grants}))
    return std::nullopt;
  return hold_cores(store, request_of(node, cgroups, step.job_id, allocation),
                    core_proposer(node.machine, node.devices, allocation.job_grants));
}

// The cores for which task/affinity made the masks. Nothing where slurmd did not say.
std::optional<CorePairs> take_mask_cores(const pinfold_host& host) {
  const char* text = host.job_variable(PINFOLD_MASK_CORES_VARIABLE);
  if (text == nullptr) return std::nullopt;
  std::optional<CorePairs> shown;
  guarded([&] { shown = parse_pairs(text); });
  host.set_variable(PINFOLD_MASK_CORES_VARIABLE, nullptr);
  return shown;
}

void move_masks(const Node& node, const CorePairs& shown, const CorePairs& real, StepAllocation& allocation) {
  const CoreSet& cores = allocation.step_cores;
  bool moves = false;
  for (const Core core : cores) moves = moves || real_core(shown, core) != real_core(real, core);
  if (!moves || allocation.masks.empty()) return;
  allocation.has_stale_masks = !node.machine.agrees_with(node.slurmd_table, real_cores(shown, cores));
  std::vector<CpuSet> masks = translate_masks(node.machine, allocation.masks, cores, shown, real);
  allocation.masks_are_translated = masks != allocation.masks;
  allocation.masks = std::move(masks);
  if (allocation.masks_are_translated && allocation.user_named_cpus) {
    allocation.warnings.push_back(
        message("the CPUs in --cpu-bind were moved with the step, which choose-cores has put on CPUs {}",
                node.machine.cpus_of(real_cores(real, cores)).list()));
  }
}

// Whether a mask does not fit the step's real cores. One that is wider than the step is normal, as under
// --cpu-bind=ldoms. But if the masks may have been made for other cores, each must lie inside the step.
bool masks_miss_step(const Machine& machine, const StepAllocation& allocation, bool may_be_for_others) {
  if (allocation.masks.empty() || allocation.step_cores.extent() > machine.geometry().cores()) return false;
  const CpuSet cpus = machine.cpus_of(allocation.step_cores);
  return std::ranges::any_of(allocation.masks, [&](const CpuSet& mask) {
    return may_be_for_others ? !mask.within(cpus) : !mask.meets(cpus);
  });
}

}  // namespace

void take_real_cores(const pinfold_host& host, const Node& node, const Spool& spool,
                     const StepCgroups& cgroups, const pinfold_step& step, StepAllocation& allocation) {
  const std::optional<CorePairs> mapped = find_pairs(host, node, spool, cgroups, step, allocation);
  const CorePairs pairs = mapped.value_or(CorePairs());
  const std::optional<CorePairs> shown = take_mask_cores(host);
  if (shown) move_masks(node, *shown, pairs, allocation);

  if (!is_identity(pairs)) {
    allocation.step_cores = real_cores(pairs, allocation.step_cores);
    if (real_cores(pairs) != allocation.job_cores)
      allocation.abstract_job_cores = std::exchange(allocation.job_cores, real_cores(pairs));
    host.set_cores(allocation.job_cores.list().c_str(), allocation.step_cores.list().c_str());
  }
  if (masks_miss_step(node.machine, allocation, mapped && !shown)) allocation.has_stale_masks = true;
}

}  // namespace pinfold
