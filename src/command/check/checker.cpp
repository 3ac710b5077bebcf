#include "command/check/checker.h"

#include "command/check/context.h"
#include "command/slurmconf/release.h"

namespace pinfold {
namespace {

// Adds causes that the finding's line does not show: a missing file, or a no-break space in gres.conf. A file
// may be missing because the site keeps it elsewhere, or only on the nodes.
void add_hidden_causes(CheckContext& node) {
  for (Finding& finding : node.result.findings) {
    std::string name = finding.file.substr(finding.file.rfind('/') + 1);
    if (finding.code == Code::gres_count) name = "gres.conf";
    if (node.configured.cluster->lacks_file(name))
      finding.text += message(". There is no {} beside slurm.conf", name);
    const auto odd = std::ranges::find(node.configured.gres_conf, true, &Line::has_odd_space);
    if (finding.code != Code::gres_count || odd == node.configured.gres_conf.end()) continue;
    finding.text += message(". There is a no-break space at {}:{}, which Slurm does not take for a space",
                            odd->file, odd->number);
  }
}

}  // namespace

Findings check_cluster(const Cluster& cluster, const HostFacts& facts) {
  Findings findings = check_spelling(cluster, facts);
  std::ranges::move(check_plugstack(cluster), std::back_inserter(findings));
  return findings;
}

std::vector<std::string> unknown_of_release(unsigned release) {
  if (vocabulary_covers(release)) return {};
  return {formatted("keys that are new in Slurm {}, and its new values and rules", series_text(release))};
}

CheckResult check_node(const TargetNode& target) {
  CheckContext node{target};
  node.result.node = node.configured.node;
  node.result.not_checked = unknown_of_release(target.release);
  for (const auto run : {check_plugins, check_allocation, check_cgroup_keys, check_node_line, check_kernel,
                         check_gres_lines, check_gres_counts, check_sockets, check_devices, check_stale_cores,
                         give_advice, check_choose_cores, check_roll_back}) {
    run(node);
  }
  add_hidden_causes(node);
  return std::move(node.result);
}

void forget_transient_facts(HostFacts& facts) {
  facts.slurmctld.reset();
  facts.moved_jobs.clear();
  facts.dynamic_line.clear();
  for (auto& [path, file] : facts.files) file.remade = false;
  if (facts.detected) facts.detected->from_slurmd = false;
}

CheckResult check(const TargetNode& target) {
  CheckResult result = check_node(target);
  const Findings shared = check_cluster(*target.configured.value().cluster, target.facts);
  result.findings.insert(result.findings.begin(), shared.begin(), shared.end());
  return result;
}

}  // namespace pinfold
