#include "command/fleet/kinds.h"

#include <algorithm>
#include <map>
#include <utility>

#include "command/slurmconf/essence.h"

namespace pinfold {

Kinds::Kinds(const Cluster& cluster) : names_(cluster.node_names()) {
  // Numbers the distinct values from 0, in the order in which they first appear.
  const auto number_in = [](auto& seen, auto value) {
    return seen.emplace(std::move(value), seen.size()).first->second;
  };
  std::map<std::string, std::size_t> essences;
  std::vector<std::size_t> gres_essences;
  for (const Line& line : cluster.gres_lines())
    gres_essences.push_back(number_in(essences, essence_of_gres_line(line)));

  std::map<std::vector<std::size_t>, std::size_t> kinds;
  const NodeLine* line = nullptr;
  std::size_t line_essence = 0;
  for (const std::string& name : names_) {
    const NodeLine* own = &cluster.line_of(name);  // the nodes of a line follow each other
    if (std::exchange(line, own) != own) line_essence = number_in(essences, essence_of(*own));
    std::vector<std::size_t> traits{line_essence};
    for (const std::size_t index : cluster.gres_indexes_of(name)) traits.push_back(gres_essences[index]);
    index_of_name_.emplace(name, kind_of_node_.size());
    kind_of_node_.push_back(number_in(kinds, std::move(traits)));
  }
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
