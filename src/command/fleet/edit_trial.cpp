#include "command/fleet/edit_trial.h"

#include <algorithm>

namespace pinfold {
namespace {

// Each trial reads the whole config and checks each kind of node. Once the trials have checked this many
// kinds in all, the remaining findings get no edits. They get them in a later run, when the first findings
// are fixed.
constexpr std::size_t kMostKindsTried = 1000;
constexpr std::size_t kNodesLikeOneKind = 100;

// Findings, each with its nodes.
using Verdict = std::vector<FleetFinding>;
using CheckChosenNodes = std::function<Verdict(const Cluster& cluster)>;

class EditTrial {
 public:
  EditTrial(const ConfigUnderTrial& config, CheckChosenNodes check_chosen, bool has_other_nodes)
      : config_(config), check_chosen_(std::move(check_chosen)), has_other_nodes_(has_other_nodes) {}

  void run(Finding& finding) {
    if (finding.edits.empty()) return;
    if (kinds_tried_ > kMostKindsTried) return finding.edits.clear();
    std::string harm;
    try {
      if (!before_) before_ = check_with({});
      harm = harm_of(finding, check_with(finding.edits));
    } catch (const Error& error) {
      harm = message("the config could not be read: {}", error.what());
    }
    if (harm.empty()) return;
    finding.edits.clear();
    const std::string verb = finding.remedy.settings.empty() ? "" : "write ";
    finding.remedy =
        message("it is not enough to {}{}. With that alone, {}", verb, finding.remedy.text(), harm);
  }

 private:
  Verdict check_with(const std::vector<Edit>& edits) {
    ConfigFiles files = config_.files.with_edits(edits);
    const auto cluster = Cluster::read(files, config_.slurm_conf, config_.release);
    Verdict verdict = check_chosen_(*cluster);
    kinds_tried_ += 1 + Kinds(*cluster).count() + cluster->node_names().size() / kNodesLikeOneKind;
    if (!has_other_nodes_) return verdict;
    // The other nodes share the edited files, so their config is checked too, without their hardware.
    for (FleetFinding& other : check_nodes(*cluster, {}, config_.waivers).findings) {
      if (other.finding.severity == Severity::error) verdict.push_back(std::move(other));
    }
    return verdict;
  }

  std::string harm_of(const Finding& finding, const Verdict& after) const {
    std::map<Code, std::set<std::string>> had_error;
    for (const FleetFinding& old : *before_) {
      if (old.finding.severity != Severity::error) continue;
      for (std::string& node : expand_hosts(old.nodes)) had_error[old.finding.code].insert(std::move(node));
    }
    for (const FleetFinding& fresh : after) {
      // Turning a fence on makes this warning an error, although nothing gets worse for jobs.
      if (fresh.finding.code == Code::task_plugin_missing) continue;
      const auto had_it = [&](const std::string& node) {
        return had_error[fresh.finding.code].contains(node);
      };
      if (fresh.finding.severity != Severity::error || std::ranges::all_of(expand_hosts(fresh.nodes), had_it))
        continue;
      return message("{} would have the error {}: {}", fresh.nodes, code_name(fresh.finding.code),
                     fresh.finding.text);
    }
    const std::size_t left = mentions(finding, after);
    return left > 0 && left >= mentions(finding, *before_) ? message("this finding would stay") : "";
  }

  static std::size_t mentions(const Finding& finding, const Verdict& verdict) {
    std::size_t count = 0;
    for (const FleetFinding& each : verdict) {
      if (each.finding.code == finding.code && each.finding.text == finding.text)
        count += expand_hosts(each.nodes).size();
    }
    return count;
  }

  const ConfigUnderTrial& config_;
  CheckChosenNodes check_chosen_;
  bool has_other_nodes_;
  std::optional<Verdict> before_;
  std::size_t kinds_tried_ = 0;
};

}  // namespace

void try_edits(FleetResult& result, const ConfigUnderTrial& config, const NodeSelection& selection) {
  const auto check_chosen = [&](const Cluster& cluster) {
    return check_nodes(cluster, selection, config.waivers).findings;
  };
  EditTrial trial(config, check_chosen, !selection.nodes.empty());
  for (auto* list : {&result.findings, &result.ignored}) {
    for (FleetFinding& each : *list) trial.run(each.finding);
  }
}

void try_edits(CheckResult& result, TargetNode target, const Waivers& waivers) {
  const ConfiguredNode original = target.configured.value();
  forget_transient_facts(target.facts);
  const auto check_chosen = [&](const Cluster& cluster) {
    set_config(target, original.dynamic ? cluster.dynamic_node(original.node_line.line.text())
                                        : cluster.configured({original.node}));
    CheckResult again = check(target);
    waive(again, waivers.codes_for(original.node));
    Verdict verdict;
    for (const Finding& finding : again.findings) verdict.push_back({finding, original.node, {}});
    return verdict;
  };
  const ConfigUnderTrial config{target.files, target.slurm_conf, original.config.release, waivers};
  EditTrial trial(config, check_chosen, original.cluster->node_names().size() > (original.dynamic ? 0 : 1));
  for (Findings* list : {&result.findings, &result.ignored}) {
    for (Finding& finding : *list) trial.run(finding);
  }
}

}  // namespace pinfold
