// A node saved in a directory. docs/pinfold.1.md describes the format.
#pragma once

#include <string>
#include <vector>

#include "command/subject/subject.h"

namespace pinfold {

// Raise it only with a reader for every earlier one, and add a sample to tests/data.
inline constexpr int kCaptureFormat = 1;

// Returns the names of the files. The directory must be new or empty.
std::vector<std::string> save_capture(const Subject& subject, const std::string& directory);

// Of the site, only the node's name is filled in.
Subject load_capture(const std::string& directory);

}  // namespace pinfold
