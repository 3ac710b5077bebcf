// The findings of many nodes, with equal findings merged into one.
#pragma once

#include <map>
#include <set>

#include "command/fleet/kinds.h"
#include "rules/finding.h"

namespace pinfold {

// By file.
using LineNumbers = std::map<std::string, IdSet<unsigned>>;

struct FleetFinding {
  Finding finding;    // at the first of its lines
  std::string nodes;  // as a host list
  LineNumbers lines;
};

class MergedFindings {
 public:
  // Merges the finding with an earlier one of the same text and remedy. `nodes` must outlive this object.
  void add(const Finding& finding, const std::vector<NodeIndex>& nodes, const LineNumbers& lines);
  // In the order in which they came.
  std::vector<FleetFinding> list(const Kinds& kinds) const;

 private:
  struct Merged {
    Finding finding;
    std::set<const std::vector<NodeIndex>*> node_sets{};
    LineNumbers lines{};
    std::map<std::pair<std::string, std::size_t>, Edit> edits{};  // by file and line
    bool edits_fix_all = true;
  };

  std::vector<Merged> merged_;
  std::unordered_map<std::string, std::size_t> index_of_text_;
};

}  // namespace pinfold
