#include "plugin/stepd/real_cores.h"

#include <algorithm>

#include "base/files.h"
#include "model/locality.h"
#include "plugin/cores/node_store.h"
#include "plugin/cores/proposer.h"
#include "plugin/host/host.h"
#include "system/root.h"

namespace pinfold {
namespace {

// Binding to ldoms widens each mask to whole NUMA nodes. Slurm no longer tells where a site made it the
// default.
bool are_ldom_masks(const Topology& topology, const std::vector<CpuSet>& masks, const CpuSet& step_cpus,
                    const pinfold_step& step) {
  CpuSet all;
  for (const CpuSet& mask : masks) {
    const auto is_split = [&](const NumaNode& node) {
      return node.cpus.meets(mask) && !node.cpus.within(mask);
    };
    if (std::ranges::any_of(topology.numa_nodes, is_split)) return false;
    all |= mask;
  }
  return step_cpus.within(all) || or_empty(step.asked_cpu_bind).find("ldom") != std::string_view::npos;
}

// slurmd made the masks from its claim, which may have lapsed during a long prolog.
bool has_stale_masks(const Machine& machine, const StepAllocation& allocation, const pinfold_step& step,
                     bool is_mapped) {
  const std::vector<CpuSet>& masks = allocation.masks;
  if (masks.empty() || allocation.step_cores.extent() > machine.geometry().cores()) return false;
  const CpuSet cpus = machine.cpus_of(allocation.step_cores);
  if (!std::ranges::all_of(masks, [&](const CpuSet& mask) { return mask.meets(cpus); })) return true;
  if (!is_mapped || std::ranges::all_of(masks, [&](const CpuSet& mask) { return mask.within(cpus); }))
    return false;
  return !are_ldom_masks(machine.topology(), masks, cpus, step);
}

// slurmctld counts cores by socket, and does not know which of them the node has lent to other jobs.
void report_other_sockets(const pinfold_host& host, const Node& node, std::uint32_t job_id,
                          const AskGresFlag& gres_flag, StepAllocation& allocation) {
  const Machine& machine = node.machine;
  const CoreSet& abstract = allocation.abstract_job_cores;
  const CoreSet strays = allocation.job_cores - machine.whole_sockets(abstract);
  if (strays.empty() || allocation.kind == PINFOLD_EXTERN) return;
  CoreSet bound;
  CpuSet near;
  for (const Gres& gpu : granted_gres(node.devices, allocation.job_grants)) {
    bound |= gpu.device(node.devices).cores;
    near |= machine.topology().packages_of(cpus_beside(machine, gpu.device(node.devices)));
  }
  const bool breaks_binding = abstract.within(bound) && !machine.cpus_of(strays).within(near);
  const bool spreads =
      machine.whole_sockets(allocation.job_cores).size() > machine.whole_sockets(abstract).size();
  if (breaks_binding && gres_flag() == PINFOLD_ENFORCE_BINDING) {
    allocation.warning = message(
        "--gres-flags=enforce-binding is not met: under choose-cores=node, cores {} are on "
        "another socket than the job's GPUs",
        strays.list());
  } else if (breaks_binding || (spreads && !machine.cpus_of(strays).within(near))) {
    log(host, PINFOLD_WARNING,
        message(
            "job {} has cores {} on a socket that slurmctld did not give it: use choose-cores=socket if jobs "
            "rely on --sockets-per-node",
            job_id, strays.list()));
  }
}

}  // namespace

void take_real_cores(const pinfold_host& host, const Node& node, const Spool& spool,
                     const StepCgroups& cgroups, const pinfold_step& step, const AskGresFlag& gres_flag,
                     StepAllocation& allocation) {
  const bool has_cpuset = node.config.cgroup.constrain_cores;
  JobTree tree{rooted(cgroups.mount_directory()), cgroups.v1()};
  OwnGroups own;
  if (has_cpuset) {
    own = {cgroups.cpuset_directory(cgroups.job()), cgroups.cpuset_directory(cgroups.step())};
    if (!tree.v1) own.step = parent_of(own.step);
    if (!tree.v1) tree.scopes = {parent_of(own.job)};
  }
  CoreRequest request{step.job_id, allocation.job_cores, allocation.job_grants, {}, own.job};
  NodeCoreStore store(host, spool, node.machine, std::move(tree), std::move(own));
  // srun --no-allocate makes up a core, which must not count as held.
  if (step.has_no_allocation) {
    if (has_cpuset) store.record({step.job_id});
    return;
  }

  const unsigned cores = node.machine.geometry().cores();
  if (allocation.slurmctld_cores == cores && !allocation.own_core_spec) {
    request.propose =
        core_proposer(node.machine, node.devices, request, [&] { return node.online - node.withheld; });
  }
  CoreKeeper keeper(store, cores);
  const std::optional<CorePairs> pairs = has_cpuset ? keeper.hold(request) : keeper.look_up(request);
  if (pairs && !is_identity(*pairs)) {
    allocation.abstract_job_cores = std::exchange(allocation.job_cores, real_cores(*pairs));
    allocation.step_cores = real_cores(*pairs, allocation.step_cores);
    report_other_sockets(host, node, step.job_id, gres_flag, allocation);
  }
  allocation.has_stale_masks = has_stale_masks(node.machine, allocation, step, pairs.has_value());
}

}  // namespace pinfold
