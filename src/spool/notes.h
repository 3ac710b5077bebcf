// The file `notes`: what the command remembers of a node from one run to the next, by topic.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "spool/spool.h"

namespace pinfold {

using Notes = std::map<std::string, std::string>;

// Notes are valid only for the `occasion` with which they were written, such as one run of slurmd. There are
// none for another occasion, or if the file cannot be read.
Notes read_notes(const Spool& spool, const char* topic, const std::string& occasion);

// Replaces all notes of the topic. Throws Error.
void write_notes(const Spool& spool, const char* topic, const std::string& occasion, const Notes& notes);

// The nodes that have notes in this SlurmdSpoolDir.
std::vector<std::string> nodes_with_notes(const std::string& directory);

}  // namespace pinfold
