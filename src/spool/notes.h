// The file `notes`: what the command remembers of a node from one run to the next, by topic.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "spool/spool.h"

namespace pinfold {

using Notes = std::map<std::string, std::string>;

// Notes hold only for the `occasion` that they were written with, such as one run of slurmd. Any other gives
// none, as does a file that cannot be read.
Notes read_notes(const Spool& spool, const char* topic, const std::string& occasion);

// Replaces those of the topic. Throws Error.
void write_notes(const Spool& spool, const char* topic, const std::string& occasion, const Notes& notes);

// The nodes that have notes in this SlurmdSpoolDir.
std::vector<std::string> nodes_with_notes(const std::string& directory);

}  // namespace pinfold
