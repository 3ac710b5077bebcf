// A kind is a set of nodes of which the config says the same, so that one check serves for all of them.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "command/slurmconf/cluster.h"

namespace pinfold {

// A node's position in Cluster::node_names().
using NodeIndex = std::size_t;

class Kinds {
 public:
  explicit Kinds(const Cluster& cluster);

  // Kinds are numbered from 0, in the order of the config.
  std::size_t count() const { return kind_of_node_.empty() ? 0 : std::ranges::max(kind_of_node_) + 1; }
  std::size_t kind_of(NodeIndex node) const { return kind_of_node_[node]; }

  // The indexes of these nodes. Names that the config does not have are left out.
  std::vector<NodeIndex> find(const std::vector<std::string>& names) const;
  // As a host list, in the order of the config.
  std::string list(std::vector<NodeIndex> nodes) const;

 private:
  const std::vector<std::string>& names_;
  std::unordered_map<std::string_view, NodeIndex> index_of_name_;
  std::vector<std::size_t> kind_of_node_;
};

}  // namespace pinfold
