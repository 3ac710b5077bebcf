// A folder of captures and topologies, and which of them stands for which node.
#pragma once

#include "command/fleet/kinds.h"
#include "command/target/target_node.h"

namespace pinfold {

// An entry is a capture or a topology. It describes the nodes that its file name lists, or else the node that
// it was made on. It is also used for other nodes of the same kinds that have no entry of their own.
class HardwareFolder {
 public:
  // With an empty path it has no entries. Throws Error where the folder cannot be read.
  HardwareFolder(const std::string& path, const Kinds& kinds);

  std::optional<std::size_t> entry_for(NodeIndex node) const;
  bool has_own_entry(NodeIndex node) const { return entry_of_node_.contains(node); }
  // Throws Error, with its path, where it is damaged.
  TargetNode load(std::size_t entry) const { return load(entries_.at(entry)); }
  // The paths of the entries that are for no node of the config.
  const std::vector<std::string>& unused() const { return unused_; }

 private:
  struct Entry {
    std::string path;
    bool is_capture = false;
    std::vector<NodeIndex> nodes{};
  };

  static TargetNode load(const Entry& entry);
  void add(Entry entry, std::string_view name);

  const Kinds& kinds_;
  std::vector<Entry> entries_;
  std::unordered_map<NodeIndex, std::size_t> entry_of_node_;
  std::unordered_map<std::size_t, std::size_t> entry_of_kind_;
  std::vector<std::string> unused_;
};

}  // namespace pinfold
