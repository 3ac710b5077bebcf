#include "command/check/checker.h"

#include "command/check/inspection.h"
#include "command/slurmconf/vocabulary.h"

namespace pinfold {

Findings check_cluster(const Cluster& cluster, const Facts& facts) { return check_words(cluster, facts); }

CheckResult check_node(const Subject& subject) {
  Inspection node{subject};
  node.result.node = node.site.node;
  if (!vocabulary_covers(subject.release)) node.skip("keys that are new in this release");
  for (const auto run : {check_plugins, check_allocation, check_cgroup_keys, check_node_line, check_kernel,
                         check_gres_lines, check_gres_counts, check_sockets, check_devices, give_advice}) {
    run(node);
  }
  return std::move(node.result);
}

CheckResult check(const Subject& subject) {
  CheckResult result = check_node(subject);
  const Findings shared = check_cluster(*subject.site.value().cluster, subject.facts);
  result.findings.insert(result.findings.begin(), shared.begin(), shared.end());
  return result;
}

}  // namespace pinfold
