// pinfold check: all that is wrong with a node's config, each with its line and its remedy.
#pragma once

#include <set>

#include "command/target/target_node.h"

namespace pinfold {

struct CheckResult {
  std::string node;
  Findings findings;  // errors and warnings
  Findings advice;
  Findings ignored;  // of either list
  std::vector<std::string> not_checked;
  std::set<Code> undecided;  // node faults that this check could not rule out
};

// What is the same for every node. It takes as long as the config is.
Findings check_cluster(const Cluster& cluster, const HostFacts& facts);
// The rest. The target must have a config.
CheckResult check_node(const TargetNode& target);
// Both.
CheckResult check(const TargetNode& target);

// What no check covers, on any node. Empty for a release that pinfold knows.
std::vector<std::string> unknown_of_release(unsigned release);

// Drops what was true of one node at one moment, and says nothing of a config that is yet to be rolled out.
void forget_transient_facts(HostFacts& facts);

}  // namespace pinfold
