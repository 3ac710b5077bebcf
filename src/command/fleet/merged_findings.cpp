#include "command/fleet/merged_findings.h"

namespace pinfold {

void MergedFindings::add(const Finding& finding, const std::vector<NodeIndex>& nodes,
                         const LineNumbers& lines) {
  const std::string text = formatted("{}\n{}\n{}\n{}", code_name(finding.code),
                                     severity_name(finding.severity), finding.text, finding.remedy.text());
  const auto [known, is_new] = index_of_text_.emplace(text, merged_.size());
  if (is_new) merged_.push_back({finding});
  Merged& merged = merged_[known->second];
  merged.node_sets.insert(&nodes);
  for (const auto& [file, numbers] : lines) merged.lines[file] |= numbers;

  // Edits that fix only some of the nodes, or that write one line in two ways, are worse than none.
  if (finding.edits.empty()) merged.edits_fix_all = false;
  for (const Edit& edit : finding.edits) {
    const Edit& kept = merged.edits.emplace(std::pair(edit.file, edit.line), edit).first->second;
    if (kept.corrected_lines != edit.corrected_lines) merged.edits_fix_all = false;
  }
}

std::vector<FleetFinding> MergedFindings::list(const Kinds& kinds) const {
  std::vector<FleetFinding> findings;
  // Host lists are cached, since they are slow to make and many findings have the same nodes.
  std::map<std::set<const std::vector<NodeIndex>*>, std::string> lists;
  for (const Merged& merged : merged_) {
    const auto [list, is_new] = lists.emplace(merged.node_sets, "");
    if (is_new) {
      std::vector<NodeIndex> nodes;
      for (const auto* more : merged.node_sets) nodes.insert(nodes.end(), more->begin(), more->end());
      list->second = kinds.list(std::move(nodes));
    }
    Finding finding = merged.finding;
    finding.edits.clear();
    if (merged.edits_fix_all) {
      for (const auto& [place, edit] : merged.edits) finding.edits.push_back(edit);
    }
    findings.push_back({std::move(finding), list->second, merged.lines});
  }
  return findings;
}

}  // namespace pinfold
