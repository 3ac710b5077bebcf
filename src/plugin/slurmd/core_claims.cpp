#include "plugin/slurmd/core_claims.h"

#include <unistd.h>

#include "plugin/cores/policy.h"
#include "plugin/cores/proposer.h"
#include "plugin/host/host.h"
#include "plugin/host/surveying.h"
#include "spool/core_file.h"
#include "system/job_cgroups.h"
#include "system/membership.h"
#include "system/root.h"

namespace pinfold {
namespace {

JobTree find_job_tree(const pinfold_node& node, const MountRoots& roots) {
  const Membership own = Membership::of(getpid(), roots);
  JobTree tree{rooted(or_empty(node.cgroup_mount)), own.v1()};
  if (!tree.v1) tree.scopes = stepd_scopes(tree.mount, own.group(PINFOLD_CPUSET), node.name);
  return tree;
}

void report_policy(const pinfold_host& host, const CorePolicy& policy) {
  const char* setting = core_choice_name(policy.setting);
  if (policy.in_effect != policy.setting) {
    log(host, PINFOLD_WARNING,
        message("choose-cores={} acts as {}: {}", setting, core_choice_name(policy.in_effect),
                policy.restriction));
  } else if (policy.setting != CoreChoice::off) {
    log(host, PINFOLD_INFO,
        message("choose-cores={}: the node picks each job's cores from among cores {}", setting,
                policy.movable.list()));
  }
}

}  // namespace

CoreClaims::CoreClaims(const pinfold_host& host, const pinfold_node& node, const Survey& survey)
    : host_(host),
      spool_(spool_of(node)),
      machine_(survey.topology, node_config(node).geometry, node_config(node).numbering),
      tree_(find_job_tree(node, survey.cgroup_roots)),
      policy_(core_policy(node, machine_, tree_)) {
  report_policy(host_, policy_);
  NodeCoreStore store(host_, spool_, machine_, tree_);
  CoreKeeper(store, machine_.geometry().cores(), policy_).tend();
}

bool CoreClaims::maps_cores() const {
  return policy_.in_effect != CoreChoice::off || !has_identity_mark(spool_);
}

bool CoreClaims::claim(const pinfold_launch& launch, std::span<const GresDevice> devices,
                       unsigned* real) const {
  CoreRequest request{launch.job_id, {}, grants_in({launch.devices, launch.device_count})};
  for (unsigned core = 0; core < launch.cores; ++core) {
    if (launch.allocated[core]) request.cores.add(Core{core});
  }
  const unsigned cores = machine_.geometry().cores();
  if (launch.cores == cores && !launch.own_core_spec) {
    request.propose = core_proposer(machine_, devices, request, [&] { return cpus_for_jobs(tree_); });
  }
  NodeCoreStore store(host_, spool_, machine_, tree_);
  const CorePairs pairs = CoreKeeper(store, cores, policy_).claim(request);
  if (is_identity(pairs) || real_cores(pairs).extent() > launch.cores) return false;
  for (const CorePair& pair : pairs) real[number(pair.abstract)] = number(pair.real);
  return true;
}

}  // namespace pinfold
