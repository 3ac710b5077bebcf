// What `pinfold check` remembers of a node from one run to the next, in slurmd's spool directory.
#pragma once

#include <map>
#include <string>

#include "command/slurmconf/configured_node.h"

namespace pinfold {

using NodeNotes = std::map<std::string, std::string>;

// Notes hold only for the `occasion` that they were written with, such as one run of slurmd. Any other gives
// none, as does a file that cannot be read.
NodeNotes read_node_notes(const ConfiguredNode& configured, const char* topic, const std::string& occasion);

// Throws Error where they cannot be written.
void write_node_notes(const ConfiguredNode& configured, const char* topic, const std::string& occasion,
                      const NodeNotes& notes);

}  // namespace pinfold
