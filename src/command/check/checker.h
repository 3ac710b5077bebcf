// pinfold check: all that is wrong with a node's config, each with its line and its remedy.
#pragma once

#include <set>

#include "command/target/target_node.h"

namespace pinfold {

struct CheckResult {
  std::string node;
  Findings findings;  // errors and warnings
  Findings advice;
  Findings ignored;  // findings and advice that the site has waived
  std::vector<std::string> not_checked;
  std::set<Code> undecided;  // node faults that this check could not rule out
};

// The checks whose result is the same for every node. They read the whole config, so run them only once.
Findings check_cluster(const Cluster& cluster, const HostFacts& facts);
// The checks of one node. The target must have a config.
CheckResult check_node(const TargetNode& target);
// check_cluster and check_node together.
CheckResult check(const TargetNode& target);

// What pinfold cannot check in a release that is newer than itself. Empty for a release that it knows.
std::vector<std::string> unknown_of_release(unsigned release);

// Drops the facts about running daemons and jobs, which do not apply to a config that is not yet in use.
void forget_transient_facts(HostFacts& facts);

}  // namespace pinfold
