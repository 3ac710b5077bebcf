// Which devices a process in a cgroup may open. The kernel does not list v1's denials, nor explain a v2
// program, so a child process tests each device with access(2). It opens none.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "model/gres.h"

namespace pinfold {

// The result for each group. A group that could not be tested is left out, and without root none can be.
std::map<std::string, Grants> probe_devices(const std::string& cgroup_root, bool v1,
                                            const std::set<std::string>& groups,
                                            std::span<const GresDevice> devices);

}  // namespace pinfold
