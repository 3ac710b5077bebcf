// What this node really runs, whatever its files say now.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "command/target/target_node.h"
#include "coremap/ledger.h"

namespace pinfold {

// This node's slurmd, and the config that it would start with now.
struct LiveNode {
  std::optional<RunningSlurmd> slurmd;
  std::optional<TargetNode> target;
  std::string config_error;  // why there is no target
};

enum class Slurmctld { not_asked, asked };
LiveNode load_live_node(Sources sources, Slurmctld slurmctld);

// This has nothing that is specific to one node, so that `clush -b` can merge like nodes. A part is absent if
// it is unknown.
struct NodeStatus {
  bool slurmd_runs = false;
  std::optional<unsigned> slurm_version;
  std::optional<std::vector<std::string>> task_plugins;
  std::optional<std::string> plugin_version;  // of task/cgroup_pinfold, as slurmd has loaded it
  std::optional<std::vector<std::string>> fences;
  std::vector<std::string> settings;       // of plugstack.conf, each as KEY=VALUE
  std::optional<bool> spank_places_tasks;  // only where the SPANK plugin is loaded without the task plugin
  std::optional<CoreLedger> cores;         // of choose-cores

  // The names of files that await a restart of slurmd.
  std::optional<std::vector<std::string>> replaced_programs;
  std::set<std::string> changed_configs;
  std::set<std::string> maybe_changed_configs;
  std::string config_error;
};

NodeStatus node_status(const LiveNode& node);

}  // namespace pinfold
