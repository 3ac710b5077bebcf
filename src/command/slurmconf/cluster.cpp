#include "command/slurmconf/cluster.h"

#include <algorithm>

#include "command/slurmconf/vocabulary.h"

namespace pinfold {
namespace {

// Slurm allows several keys only on a line that defines something, such as a node or a partition.
void require_one_setting(const Line& line) {
  if (line.settings.size() > 1)
    line.reject(Error("Slurm reads one setting a line: move {} to a line of its own", line.settings[1].key));
}

bool may_have_several_keys(const Line& line) {
  const std::string& key = line.settings.front().key;
  if (is_any(key, {"DownNodes", "NodeSet"})) return true;
  return lower(key).ends_with("name") && !same_ignoring_case(key, "ClusterName");
}

}  // namespace

std::shared_ptr<const Cluster> Cluster::read(ConfigFiles& files, const std::string& slurm_conf,
                                             const pinfold_release& release) {
  const auto cluster = std::make_shared<Cluster>();
  cluster->release_ = release;
  std::string cluster_name;
  const auto read_if_there = [&](const char* name, const std::function<void(const Line&)>& visit) {
    const std::string path = path_beside(slurm_conf, name);
    if (files.find(path) != nullptr) return read_config(files, path, cluster_name, visit);
    cluster->absent_files_.insert(name);
    return Line{path, 1, {}};
  };

  cluster->slurm_.set_end(
      read_config(files, slurm_conf, cluster_name, [&](const Line& line) { cluster->add_slurm_line(line); }));
  cluster->cgroup_.set_end(read_if_there("cgroup.conf", [&](const Line& line) {
    require_one_setting(line);
    line.blame([&] { check_value_types(Vocabulary::cgroup_keys, line, release.version); });
    cluster->cgroup_.add(line);
    cluster->cgroup_lines_.push_back(line);
  }));
  cluster->gres_end_ = read_if_there("gres.conf", [&](const Line& line) { cluster->add_gres_line(line); });
  const std::string plugstack = cluster->slurm_.value("PlugStackConfig", "plugstack.conf");
  cluster->plugstack_ = read_plugstack(files, path_beside(slurm_conf, plugstack));
  return cluster;
}

std::vector<std::string> Cluster::expand(const std::string& list, const char* use) {
  return expand_hosts(list, totals_[use], release_.host_ranges_take_suffix);
}

void Cluster::add_slurm_line(const Line& line) {
  const bool sets_defaults = same_ignoring_case(line.settings.front().value, "DEFAULT");
  if (line.starts_with("NodeName")) {
    line.blame([&] { check_value_types(Vocabulary::node_keys, line, release_.version); });
    if (sets_defaults) {
      // Each node line keeps a copy of the defaults. Unknown keys are dropped, so that the copies stay small.
      Line known = line;
      std::erase_if(known.settings, [](const Setting& setting) {
        return find_term(Vocabulary::node_keys, setting.key) == nullptr;
      });
      node_defaults_.add(known);
      default_lines_.push_back(line);
    } else {
      line.blame([&] { add_node_line(line); });
    }
  } else if (line.starts_with("PartitionName")) {
    Line partition = partition_defaults_;
    for (const char* key :
         {"Nodes", "OverSubscribe", "Shared", "Exclusive", "MaxCPUsPerNode", "MaxCPUsPerSocket"}) {
      if (const auto value = line.find(key)) partition = partition.with({{key, *value}});
    }
    Line& kept = sets_defaults ? partition_defaults_ : partitions_.emplace_back();
    kept = partition;
  } else if (!may_have_several_keys(line)) {
    require_one_setting(line);
    slurm_.add(line);
    slurm_lines_.push_back(line);
  }
}

void Cluster::add_node_line(const Line& line) {
  const std::vector<std::string> names = expand(line.settings.front().value, "nodes");
  const std::vector<std::string> hosts = expand(line.find("NodeHostname").value_or(""), "hosts");
  // Slurm gives the first item of each list to the first node, and so on.
  for (const char* key : {"NodeHostname", "NodeAddr", "BcastAddr"}) {
    const std::size_t count = expand_hosts(line.find(key).value_or(""), totals_[key]).size();
    if (count > 1 && count < names.size())
      throw Error("{} has {} names for {} nodes", key, count, names.size());
  }
  node_lines_.push_back({line, node_defaults_});
  if (!node_lines_.back().find("RealMemory")) lists_without_memory_.push_back(line.settings.front().value);
  for (std::size_t at = 0; at < names.size(); ++at) {
    if (!line_of_node_.emplace(names[at], node_lines_.size() - 1).second) {
      const Line& earlier = line_of(names[at]).line;
      throw Error("node {} is also defined at {}:{}", names[at], earlier.file, earlier.number);
    }
    if (at < hosts.size()) node_of_host_.emplace(hosts[at], names[at]);
    node_names_.push_back(names[at]);
  }
}

void Cluster::add_gres_line(const Line& line) {
  const std::size_t index = gres_lines_.size();
  gres_lines_.push_back(line);
  const auto nodes = line.find("NodeName");
  if (!nodes) {
    gres_lines_for_all_.push_back(index);
    return;
  }
  for (const std::string& node : line.blame([&] { return expand(*nodes, "gres.conf"); })) {
    std::vector<std::size_t>& indexes = gres_lines_of_node_[node];
    if (indexes.empty() || indexes.back() != index) indexes.push_back(index);
  }
}

std::vector<std::size_t> Cluster::gres_indexes_of(const std::string& node) const {
  std::vector<std::size_t> indexes = gres_lines_for_all_;
  if (const auto own = gres_lines_of_node_.find(node); own != gres_lines_of_node_.end()) {
    indexes.insert(indexes.end(), own->second.begin(), own->second.end());
  }
  std::ranges::sort(indexes);
  return indexes;
}

// Nodes= may have ALL or the name of a NodeSet. Those are not expanded, and count as any node.
bool Cluster::is_shared(const std::set<std::string>& nodes, std::initializer_list<const char*> unless) const {
  const auto may_be_one = [&](const std::string& name) {
    return nodes.contains(name) || !line_of_node_.contains(name);
  };
  return std::ranges::any_of(partitions_, [&](const Line& partition) {
    const auto gives_whole_nodes = [&](const char* key) {
      return is_any(partition.find(key).value_or(""), {"EXCLUSIVE", "NODE", "TOPO"});
    };
    if (gives_whole_nodes("OverSubscribe") || gives_whole_nodes("Shared") || gives_whole_nodes("Exclusive"))
      return false;
    if (std::ranges::any_of(unless, [&](const char* key) { return partition.find(key).has_value(); }))
      return false;
    try {
      return std::ranges::any_of(expand_hosts(partition.find("Nodes").value_or("")), may_be_one);
    } catch (const Error&) {
      return false;  // pinfold does not report faults of partition lines
    }
  });
}

std::optional<std::string> Cluster::find(const NodeChoice& choice) const {
  if (choice.name.empty()) {
    if (node_names_.empty()) return std::nullopt;
    if (node_names_.size() == 1) return node_names_.front();
    line_of(node_names_[1]).line.reject(Error("the config has several nodes: choose one with --node"));
  }
  if (line_of_node_.contains(choice.name)) return choice.name;
  if (!choice.is_hostname) return std::nullopt;
  if (node_of_host_.contains(choice.name)) return node_of_host_.at(choice.name);
  if (line_of_node_.contains("localhost")) return "localhost";
  return std::nullopt;
}

std::string Cluster::require(const NodeChoice& choice) const {
  const auto node = find(choice);
  if (node) return *node;
  slurm_.line("NodeName")
      .reject(Error("no NodeName line up to here defines node '{}': choose one with --node", choice.name));
}

ConfiguredNode Cluster::configured(const NodeChoice& choice) const {
  const std::string node = require(choice);
  return with_line(node, line_of(node));
}

ConfiguredNode Cluster::dynamic_node(const std::string& settings) const {
  Line line = slurm_.line("NodeName");  // the end of the file
  line.settings = parse_settings(settings);
  ConfiguredNode configured = with_line(line.find("NodeName").value_or(""), {line, {}});
  configured.dynamic = true;
  return configured;
}

ConfiguredNode Cluster::with_line(const std::string& node, const NodeLine& line) const {
  ConfiguredNode configured;
  configured.cluster = shared_from_this();
  configured.node = node;
  configured.stands_for = {node};
  configured.node_line = line;
  configured.slurm = slurm_;
  configured.cgroup = cgroup_;
  configured.gres_end = gres_end_;
  configured.config.release = release_;
  for (const std::size_t index : gres_indexes_of(node)) configured.gres_conf.push_back(gres_lines_[index]);
  interpret(configured);
  return configured;
}

}  // namespace pinfold
