// One node's share of slurm.conf, gres.conf and cgroup.conf, with the line that each part came from.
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
  // As it is written.
  std::shared_ptr<const Cluster> cluster;
  std::string node;
  std::set<std::string> stands_for;  // the node, and any like it that a remedy is also for
  bool stands_for_unseen = false;    // the hardware is known only of some of those, or of none
  bool wants_gres_edits = true;      // each takes as long as its line has nodes
  NodeLine node_line;
  bool dynamic = false;  // the node line is slurmd's own, and in no file
  Keys slurm;
  Keys cgroup;
  std::vector<Line> gres_conf;  // the lines that hold for this node
  Line gres_end;

  // As Slurm reads it.
  NodeConfig config;                      // with the line's own geometry
  bool overrides = false;                 // config_overrides
  std::string select_plugin;              // as it is written
  std::string allocator;                  // the same, or the plugin that select/cray_aries passes its work to
  std::vector<std::string> task_plugins;  // each with "task/" in front
  std::vector<DeclaredGres> declared_gres;
  std::vector<GresLine> all_gres;  // in Slurm's order
  std::vector<GresLine> gres;      // those of them with files of their own
  std::string autodetect;          // such as "nvml"; empty where it is off
  bool autodetects = false;
  Line autodetect_line;  // the one that decides

  // The sum over Gres= of the node line.
  std::uint64_t declared_count(std::string_view gres_name) const;
  bool declares_gpus() const { return declared_count("gpu") > 0; }
  std::string written_autodetect() const { return autodetect_line.find("AutoDetect").value_or("off"); }
  bool has_task_plugin(std::string_view name) const;
  // Whether SlurmdParameters, or Parameters= of the node line, has this parameter.
  bool has_slurmd_parameter(const char* parameter) const;
  // slurmd reserves what its own cgroup lacks, whatever the node line says.
  bool overrides_reservation() const { return slurm.mentions("TaskPluginParam", "SlurmdSpecOverride"); }
  bool selects_whole_nodes() const { return allocator == "select/linear"; }
  // SlurmdSpoolDir and SlurmdPidFile, for this node.
  Spool spool() const;
  std::string pid_file() const;
  std::string cgroup_root() const;
  std::string tmp_directory() const;
};

Spool spool_of(const Keys& slurm, const std::string& node);

// Fills in the second half from the first.
void interpret(ConfiguredNode& configured);

struct NodeChoice {
  std::string name;          // empty for the config's only node
  bool is_hostname = false;  // also matches NodeHostname= and a node called localhost
};

}  // namespace pinfold
