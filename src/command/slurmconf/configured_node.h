// What slurm.conf, gres.conf and cgroup.conf say of one node, with the line that each part came from.
#pragma once

#include <memory>
#include <set>

#include "command/slurmconf/gres_conf.h"
#include "model/gres.h"
#include "model/node_config.h"
#include "spool/spool.h"

namespace pinfold {

class Cluster;

struct ConfiguredNode {
  // The config as it is written.
  std::shared_ptr<const Cluster> cluster;
  std::string node;
  std::set<std::string> stands_for;  // this node, and the like nodes that share its remedies
  bool stands_for_unseen = false;    // the hardware of some of those nodes is unknown
  bool wants_gres_edits = true;      // false where there are too many kinds of node to make them
  NodeLine node_line;
  bool dynamic = false;  // the node line is slurmd's own, and in no file
  Keys slurm;
  Keys cgroup;
  std::vector<Line> gres_conf;  // the lines that apply to this node
  Line gres_end;

  // The config as Slurm understands it.
  NodeConfig config;                      // its geometry is the node line's, even if that is wrong
  bool overrides = false;                 // config_overrides
  std::string select_plugin;              // as it is written
  std::string allocator;                  // the same, or the plugin that select/cray_aries passes its work to
  std::vector<std::string> task_plugins;  // each with "task/" in front
  std::vector<DeclaredGres> declared_gres;
  std::vector<GresLine> all_gres;  // in Slurm's order
  std::vector<GresLine> gres;      // those that have files, except mps and shard
  std::string autodetect;          // such as "nvml"; empty where it is off
  bool autodetects = false;
  Line autodetect_line;  // the line whose AutoDetect= applies

  // How many of that GRES the node line's Gres= has, of all types together.
  std::uint64_t declared_count(std::string_view gres_name) const;
  bool declares_gpus() const { return declared_count("gpu") > 0; }
  std::string written_autodetect() const { return autodetect_line.find("AutoDetect").value_or("off"); }
  bool has_task_plugin(std::string_view name) const;
  // Whether SlurmdParameters, or Parameters= of the node line, has this parameter.
  bool has_slurmd_parameter(const char* parameter) const;
  // Whether slurmd ignores the node line's reservation, and reserves the cores that its own cgroup lacks.
  bool overrides_reservation() const { return slurm.mentions("TaskPluginParam", "SlurmdSpecOverride"); }
  bool selects_whole_nodes() const { return allocator == "select/linear"; }
  // SlurmdSpoolDir, SlurmdPidFile, CgroupMountpoint and TmpFS, for this node.
  Spool spool() const;
  std::string pid_file() const;
  std::string cgroup_root() const;
  std::string tmp_directory() const;
};

Spool spool_of(const Keys& slurm, const std::string& node);

// Fills in the config as Slurm understands it, from the config as it is written.
void interpret(ConfiguredNode& configured);

struct NodeChoice {
  std::string name;          // empty for the config's only node
  bool is_hostname = false;  // also matches NodeHostname= and a node called localhost
};

}  // namespace pinfold
