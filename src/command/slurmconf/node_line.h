#pragma once

#include "command/slurmconf/site.h"

namespace pinfold {

// Fills in what a NodeName line says. A key that it lacks comes from the NodeName=DEFAULT lines before it.
void read_node_line(Site& site, const Line& line, const Keys& defaults);

}  // namespace pinfold
