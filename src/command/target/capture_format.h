// A node saved in a directory. docs/pinfold.1.md describes the format.
#pragma once

#include <functional>

#include "command/target/target_node.h"

namespace pinfold {

// A new optional key needs no new format. If you raise this, keep a reader for each earlier format, and add a
// sample to tests/data.
inline constexpr int kCaptureFormat = 1;

// Returns the names of the files. The directory must be new or empty.
std::vector<std::string> save_capture(const TargetNode& target, const std::string& directory);

bool is_capture(const std::string& directory);

// The config files are loaded but not parsed, so `configured` has only the node's name.
TargetNode load_capture(const std::string& directory);

// As load_capture, but `read` supplies the files. `directory` only names the capture in messages.
using ReadCaptureFile = std::function<std::string(const std::string& name, std::size_t most_bytes)>;
TargetNode read_capture(const std::string& directory, const ReadCaptureFile& read);

}  // namespace pinfold
