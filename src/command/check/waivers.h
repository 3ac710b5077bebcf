// Codes that a site has chosen to live with, from --ignore and from a file.
#pragma once

#include <set>
#include <string>

#include "command/check/checker.h"

namespace pinfold {

// Each line of the file has a code, and then perhaps a list of the nodes that it is for. Throws Error, with
// the line, for a code that does not exist.
std::set<std::string> read_waivers(const std::string& path, std::string_view content,
                                   const std::string& node);

// Moves the findings and advice with these codes to `ignored`.
void waive(CheckResult& result, const std::set<std::string>& codes);

}  // namespace pinfold
