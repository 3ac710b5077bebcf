#include "command/fleet/kinds.h"

#include <algorithm>
#include <map>

#include "command/slurmconf/essence.h"

namespace pinfold {
namespace {

// Gives each value a number: 0 to the first, and the same to one that it has seen.
template <typename Value>
class Numberer {
 public:
  std::size_t number(Value value) {
    return numbers_.emplace(std::move(value), numbers_.size()).first->second;
  }
  std::size_t count() const { return numbers_.size(); }

 private:
  std::map<Value, std::size_t> numbers_;
};

}  // namespace

Kinds::Kinds(const Cluster& cluster) : names_(cluster.node_names()) {
  Numberer<std::string> essences;
  std::vector<std::size_t> gres_essences;
  for (const Line& line : cluster.gres_lines())
    gres_essences.push_back(essences.number(essence_of_gres_line(line)));

  Numberer<std::vector<std::size_t>> kinds;
  const NodeLine* line = nullptr;
  std::size_t line_essence = 0;
  for (const std::string& name : names_) {
    // The nodes of a line follow each other.
    if (const NodeLine* own = &cluster.line_of(name); own != line) {
      line = own;
      line_essence = essences.number(essence_of(*line));
    }
    std::vector<std::size_t> traits{line_essence};
    for (const std::size_t index : cluster.gres_indexes_of(name)) traits.push_back(gres_essences[index]);
    index_of_name_.emplace(name, kind_of_node_.size());
    kind_of_node_.push_back(kinds.number(std::move(traits)));
  }
  count_ = kinds.count();
}

std::vector<NodeIndex> Kinds::find(const std::vector<std::string>& names) const {
  std::vector<NodeIndex> nodes;
  for (const std::string& name : names) {
    if (const auto found = index_of_name_.find(name); found != index_of_name_.end())
      nodes.push_back(found->second);
  }
  return nodes;
}

std::string Kinds::list(std::vector<NodeIndex> nodes) const {
  std::ranges::sort(nodes);
  std::vector<std::string> names;
  names.reserve(nodes.size());
  for (const NodeIndex node : nodes) names.push_back(names_[node]);
  return compress_hosts(names);
}

}  // namespace pinfold
