// The PCI bus of an hwloc topology.
#pragma once

#include "model/topology.h"

struct hwloc_topology;

namespace pinfold {

// Fills in the topology's PCI functions and NICs, in the order of their addresses.
void add_pci_bus(hwloc_topology* handle, Topology& topology);

}  // namespace pinfold
