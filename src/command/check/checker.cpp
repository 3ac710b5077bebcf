#include "command/check/checker.h"

#include "command/check/context.h"
#include "command/slurmconf/vocabulary.h"

namespace pinfold {

CheckResult check_node(const TargetNode& target) {
  CheckContext node{target};
  node.result.node = node.configured.node;
  if (!vocabulary_covers(target.release)) node.skip("keys that are new in this release");
  for (const auto run : {check_plugins, check_allocation, check_cgroup_keys, check_node_line, check_kernel,
                         check_gres_lines, check_gres_counts, check_sockets, check_devices, give_advice}) {
    run(node);
  }
  return std::move(node.result);
}

CheckResult check(const TargetNode& target) {
  CheckResult result = check_node(target);
  const Findings shared = check_cluster(*target.configured.value().cluster, target.facts);
  result.findings.insert(result.findings.begin(), shared.begin(), shared.end());
  return result;
}

}  // namespace pinfold
