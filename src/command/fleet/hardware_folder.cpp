#include "command/fleet/hardware_folder.h"

#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "command/target/capture_format.h"
#include "command/target/topology_source.h"

namespace pinfold {
namespace {

constexpr std::string_view kTopologyEnding = ".xml";

// No names if the file's name is not a host list, such as "old (2024)".
std::vector<std::string> names_listed_by(std::string_view name) try {
  return expand_hosts(name);
} catch (const Error&) {
  return {};
}

}  // namespace

HardwareFolder::HardwareFolder(const std::string& path, const Kinds& kinds) : kinds_(kinds) {
  if (path.empty()) return;
  const std::string directory = path.ends_with('/') ? path : path + "/";
  if (access(directory.c_str(), R_OK | X_OK) != 0) throw Error("cannot open {}: {}", path, errno_text(errno));
  for (const std::string& name : list_directory(directory)) {
    if (name.starts_with('.')) continue;
    if (is_capture(directory + name)) {
      add({directory + name, true}, name);
    } else if (name.ends_with(kTopologyEnding)) {
      add({directory + name}, std::string_view(name).substr(0, name.size() - kTopologyEnding.size()));
    }
  }

  // If two entries name a node, the one that names fewer nodes is used for it. For the other nodes of its
  // kind, the one that names more is used.
  std::ranges::stable_sort(entries_, std::greater(), [](const Entry& entry) { return entry.nodes.size(); });
  for (std::size_t entry = 0; entry < entries_.size(); ++entry) {
    for (const NodeIndex node : entries_[entry].nodes) {
      entry_of_node_[node] = entry;
      entry_of_kind_.emplace(kinds_.kind_of(node), entry);
    }
  }
}

void HardwareFolder::add(Entry entry, std::string_view name) {
  entry.nodes = kinds_.find(names_listed_by(name));
  if (entry.nodes.empty()) {
    const TargetNode target = load(entry);
    entry.nodes = kinds_.find({target.configured ? target.configured->node : host_of(target.hwloc)});
  }
  if (entry.nodes.empty()) {
    unused_.push_back(entry.path);
  } else {
    entries_.push_back(std::move(entry));
  }
}

TargetNode HardwareFolder::load(const Entry& entry) try {
  Sources sources;
  (entry.is_capture ? sources.capture : sources.topology) = entry.path;
  return load_hardware(sources);
} catch (const Error& error) {
  if (std::string_view(error.what()).find(entry.path) != std::string_view::npos) throw;
  throw Error("{}: {}", entry.path, error.what());
}

std::optional<std::size_t> HardwareFolder::entry_for(NodeIndex node) const {
  if (const auto own = entry_of_node_.find(node); own != entry_of_node_.end()) return own->second;
  const auto of_kind = entry_of_kind_.find(kinds_.kind_of(node));
  if (of_kind == entry_of_kind_.end()) return std::nullopt;
  return of_kind->second;
}

}  // namespace pinfold
