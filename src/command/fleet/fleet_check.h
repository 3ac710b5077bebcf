// pinfold check for many nodes of a config, with no cluster at hand.
#pragma once

#include "command/check/waivers.h"
#include "command/fleet/merged_findings.h"

namespace pinfold {

// What was not checked on some nodes that had hardware.
struct Gap {
  std::string nodes;
  std::vector<std::string> not_checked;
};

// Nodes are host lists throughout.
struct FleetResult {
  unsigned release = 0;
  std::size_t node_count = 0;
  std::size_t kind_count = 0;
  std::vector<FleetFinding> findings;
  std::vector<FleetFinding> advice;
  std::vector<FleetFinding> ignored;
  std::vector<std::string> without_hardware;  // the nodes of each such kind
  std::vector<Gap> gaps;
  std::vector<std::string> unused_hardware;
  std::set<std::string> included_from_elsewhere;  // on this machine, and perhaps not what the checkout has
};

struct NodeSelection {
  std::string nodes{};  // empty for all
  std::string hardware_folder{};
  TargetNode* machine = nullptr;  // for all of the nodes, in place of the folder
};

// Its edits are not yet tried.
FleetResult check_nodes(const Cluster& cluster, const NodeSelection& selection, const Waivers& waivers);

}  // namespace pinfold
