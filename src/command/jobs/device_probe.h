// Which devices a process in a cgroup may open. The kernel shows neither v1's denials nor what a v2 program
// means, so a child process tries them. It opens none.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "model/gres.h"

namespace pinfold {

// By group. Leaves out a group that could not be tried, which without root is every one.
std::map<std::string, Grants> probe_devices(const std::string& cgroup_root, bool v1,
                                            const std::set<std::string>& groups,
                                            std::span<const GresDevice> devices);

}  // namespace pinfold
