// The survey of this node, and its place in SlurmdSpoolDir.
#pragma once

#include <string>

#include "plugin/host/host.h"
#include "system/survey.h"

namespace pinfold {

// Throws Error where the CPUs are no longer those that slurmd numbered.
Topology survey_topology(const pinfold_node& node);
std::string survey_key(const pinfold_node& node);

// A file of pinfold's in SlurmdSpoolDir, which several slurmd may share.
std::string spool_path(const pinfold_node& node, std::string_view suffix);

// From slurmd's file, or else made anew.
Survey load_survey(const pinfold_host& host, const pinfold_node& node);

}  // namespace pinfold
