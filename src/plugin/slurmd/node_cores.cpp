#include "plugin/slurmd/node_cores.h"

#include <unistd.h>

#include "plugin/cores/policy.h"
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
  JobTree tree{node.name, rooted(or_empty(node.cgroup_mount)), own.v1()};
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

NodeCores::NodeCores(const pinfold_host& host, const pinfold_node& node, const Survey& survey)
    : host_(host),
      spool_(spool_of(node)),
      machine_(survey.topology, node_config(node).geometry, node_config(node).numbering),
      tree_(find_job_tree(node, survey.cgroup_roots)),
      policy_(core_policy(node, machine_, tree_)) {
  report_policy(host_, policy_);
  publish();
}

void NodeCores::publish() const {
  NodeCoreStore store(host_, spool_, machine_, tree_);
  publish_policy(store, policy_);
}

// Where the last moved job has ended with the setting off, the mark is due.
void NodeCores::repair() const {
  if (!are_mapped()) return;
  const std::optional<CoreLedger> ledger = read_ledger(spool_);
  if (!ledger || policy_ != *ledger || ledger->roll_back_is_safe()) publish();
}

bool NodeCores::are_mapped() const {
  return policy_.in_effect != CoreChoice::off || !has_identity_mark(spool_);
}

CorePairs NodeCores::look_up(std::uint32_t job_id, const CoreSet& cores) const {
  const CoreLedger ledger = read_ledger(spool_).value_or(CoreLedger());
  const JobCores* job = ledger.find(job_id, cores);
  return job != nullptr && has_processes(job->cgroup) ? job->pairs : identity_pairs(cores);
}

}  // namespace pinfold
