// Loads a topology that came from elsewhere. hwloc trusts its input: a damaged one can crash it, or make it
// take gigabytes. So each is first tried in a child process, within limits.
#pragma once

#include "system/hwloc.h"

namespace pinfold {

// Loads the argument of --topology: an XML file, or else a synthetic description. Throws Error.
Hwloc load_topology_source(const std::string& source);

// `performance_cpus` is as for Hwloc::of_xml. Throws Error.
Hwloc load_topology_xml(const std::string& xml, const CpuSet& performance_cpus = {});

// The host that a topology was made on, without its domain. Empty where it does not say.
std::string host_of(const Hwloc& hwloc);

std::string topology_xml(const Hwloc& hwloc);

}  // namespace pinfold
