// A cluster's config files. They are parsed once, so that looking up each of many nodes is quick.
#pragma once

#include <memory>
#include <unordered_map>

#include "command/slurmconf/configured_node.h"
#include "command/slurmconf/hosts.h"
#include "command/slurmconf/plugstack.h"

namespace pinfold {

class Cluster : public std::enable_shared_from_this<Cluster> {
 public:
  // Throws Error, with the file and the line, on what Slurm cannot parse.
  static std::shared_ptr<const Cluster> read(ConfigFiles& files, const std::string& slurm_conf,
                                             const pinfold_release& release);

  // The name of the chosen node. Nothing if no NodeName line defines it.
  std::optional<std::string> find(const NodeChoice& choice) const;
  // These two throw Error if no NodeName line defines it.
  std::string require(const NodeChoice& choice) const;
  ConfiguredNode configured(const NodeChoice& choice) const;
  // A node that is not in slurm.conf. `settings` is the node line that its slurmd makes for itself.
  ConfiguredNode dynamic_node(const std::string& settings) const;
  bool takes_dynamic_nodes() const { return slurm_.has("MaxNodeCount"); }

  const pinfold_release& release() const { return release_; }
  const Keys& slurm() const { return slurm_; }
  const Keys& cgroup() const { return cgroup_; }
  // In the order of the config.
  const std::vector<std::string>& node_names() const { return node_names_; }
  const NodeLine& line_of(const std::string& node) const { return node_lines_[line_of_node_.at(node)]; }
  // The indexes into gres_lines() of the lines that apply to a node, in ascending order.
  std::vector<std::size_t> gres_indexes_of(const std::string& node) const;
  // The NodeName= of each line that has no RealMemory=.
  const std::vector<std::string>& lists_without_memory() const { return lists_without_memory_; }

  // Whether one of these nodes is in a partition that lets jobs share a node. Partitions that set any of the
  // keys in `unless` do not count.
  bool is_shared(const std::set<std::string>& nodes, std::initializer_list<const char*> unless = {}) const;
  // Whether cgroup.conf or gres.conf is missing from the directory of slurm.conf.
  bool lacks_file(const std::string& name) const { return absent_files_.contains(name); }
  const std::vector<PlugstackLine>& plugstack() const { return plugstack_; }

  // The lines as they are written, including those that a later line overrides.
  const std::vector<Line>& slurm_lines() const { return slurm_lines_; }  // those with a single key
  const std::vector<Line>& default_lines() const { return default_lines_; }
  const std::vector<NodeLine>& node_lines() const { return node_lines_; }
  const std::vector<Line>& cgroup_lines() const { return cgroup_lines_; }
  const std::vector<Line>& gres_lines() const { return gres_lines_; }

 private:
  std::vector<std::string> expand(const std::string& list, const char* use);
  void add_slurm_line(const Line& line);
  void add_node_line(const Line& line);
  void add_gres_line(const Line& line);
  ConfiguredNode with_line(const std::string& node, const NodeLine& line) const;

  pinfold_release release_{};
  Keys slurm_;
  Keys cgroup_;
  Keys node_defaults_;
  std::vector<Line> slurm_lines_;
  std::vector<Line> default_lines_;
  std::vector<NodeLine> node_lines_;
  std::vector<Line> cgroup_lines_;
  std::vector<Line> gres_lines_;
  Line gres_end_;
  std::vector<Line> partitions_;  // each with its defaults
  Line partition_defaults_;
  std::vector<PlugstackLine> plugstack_;
  std::set<std::string> absent_files_;

  std::vector<std::string> node_names_;
  std::vector<std::string> lists_without_memory_;
  std::unordered_map<std::string, std::size_t> line_of_node_;  // into node_lines_
  std::unordered_map<std::string, std::string> node_of_host_;  // by NodeHostname=
  std::vector<std::size_t> gres_lines_for_all_;                // both index gres_lines_
  std::unordered_map<std::string, std::vector<std::size_t>> gres_lines_of_node_;

  std::map<std::string, std::size_t> totals_;  // how many names `expand` has made for each use
};

}  // namespace pinfold
