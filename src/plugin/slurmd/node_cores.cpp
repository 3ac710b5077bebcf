#include "plugin/slurmd/node_cores.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/files.h"
#include "plugin/host/host.h"
#include "plugin/host/surveying.h"
#include "spool/core_file.h"
#include "system/job_cgroups.h"
#include "system/membership.h"
#include "system/root.h"

namespace pinfold {
namespace {

// Intel lists its efficiency cores. On Arm they have less capacity, which also differs a little among like
// cores.
CpuSet efficiency_cpus(const Topology& topology) {
  CpuSet slow = CpuSet::parse(read_if_present(rooted("/sys/devices/cpu_atom/cpus")).value_or(""));
  std::map<Cpu, unsigned> capacities;
  unsigned most = 0;
  for (const Cpu cpu : topology.cpus) {
    const auto text =
        read_if_present(rooted(formatted("/sys/devices/system/cpu/cpu{}/cpu_capacity", number(cpu))));
    if (!text) continue;
    capacities[cpu] = to_number<unsigned>(*text).value_or(0);
    most = std::max(most, capacities[cpu]);
  }
  for (const auto& [cpu, capacity] : capacities) {
    if (capacity * 10 < most * 9) slow.add(cpu);
  }
  return slow;
}

// The cores that have a hardware core to themselves, and as many threads as any other.
CoreSet whole_cores(const Machine& machine) {
  const std::vector<unsigned> hardware_cores = machine.topology().cores_by_cpu();
  std::vector<CoreSet> owners(machine.topology().core_count());
  std::size_t most_threads = 0;
  for (const Core core : machine.all_cores()) {
    most_threads = std::max(most_threads, machine.cpus_of(core).size());
    for (const Cpu cpu : machine.cpus_of(core)) owners.at(hardware_cores.at(number(cpu))).add(core);
  }
  CoreSet cores;
  for (const Core core : machine.all_cores()) {
    if (machine.cpus_of(core).size() == most_threads) cores.add(core);
  }
  for (const CoreSet& sharers : owners) {
    if (sharers.size() > 1) cores -= sharers;
  }
  return cores;
}

bool can_record_cores(const JobTree& tree) {
  if (tree.v1) return can_keep_cgroup_records(tree.mount + "/cpuset");
  return !tree.scopes.empty() && can_keep_cgroup_records(tree.scopes.front());
}

CorePolicy core_policy(const pinfold_node& node, const Machine& machine, const JobTree& tree) {
  CorePolicy policy{static_cast<CoreChoice>(node.settings.core_choice)};
  const CoreSet whole = whole_cores(machine);
  const bool gives_cpus_alone = node.cores_per_socket == 1 && node.sockets > machine.topology().sockets;
  const CoreChoiceLimits limits{.constrains_cores = node.cgroup.constrain_cores,
                                .affinity_runs_first = node.runs_affinity_first,
                                .has_whole_cores = !whole.empty() && !gives_cpus_alone,
                                .schedules_sockets = node.schedules_sockets,
                                .enforces_binding_by_default = node.enforces_binding_by_default};
  std::tie(policy.in_effect, policy.restriction) = allowed_core_choice(policy.setting, limits);
  if (policy.in_effect != CoreChoice::off && !can_record_cores(tree)) {
    policy.in_effect = CoreChoice::off;
    policy.restriction =
        message("slurmd cannot find the jobs' cgroups, or cannot set extended attributes on them");
  }
  policy.movable = whole - node_config(node).reservation.cores(machine) -
                   machine.cores_of(efficiency_cpus(machine.topology()));
  return policy;
}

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

// With the setting off, this also places the mark once the last moved job has ended.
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
