// What may have changed about a node's NICs since slurmd started.
#pragma once

#include <vector>

#include "model/topology.h"

namespace pinfold {

// The same NICs, with the names and port states that they have now. A NIC that sysfs does not show is
// unchanged.
std::vector<Nic> with_present_states(std::vector<Nic> nics);

// Whether the site's ucx.conf chooses UCX's devices, which a variable would override.
bool site_chooses_ucx_devices();

}  // namespace pinfold
