// pinfold check for many nodes of a config. It needs no running cluster.
#pragma once

#include "command/check/waivers.h"
#include "command/fleet/merged_findings.h"

namespace pinfold {

// The checks that were skipped on some nodes, although their hardware was given.
struct Gap {
  std::string nodes;
  std::vector<std::string> not_checked;
};

// Each set of nodes is a host list, such as n[1-4].
struct FleetResult {
  unsigned release = 0;
  std::size_t node_count = 0;
  std::size_t kind_count = 0;
  std::vector<FleetFinding> findings;
  std::vector<FleetFinding> advice;
  std::vector<FleetFinding> ignored;
  std::vector<std::string> without_hardware;  // one host list for each kind
  std::vector<Gap> gaps;
  std::vector<std::string> unused_hardware;
  std::set<std::string> included_from_elsewhere;  // read from this machine, and not from the checkout
};

struct NodeSelection {
  std::string nodes{};  // empty for all
  std::string hardware_folder{};
  TargetNode* machine = nullptr;  // for all of the nodes, in place of the folder
};

// The caller must pass the result to try_edits before it shows any edit.
FleetResult check_nodes(const Cluster& cluster, const NodeSelection& selection, const Waivers& waivers);

}  // namespace pinfold
