// Facts and file names, to and from the JSON of a capture.
#pragma once

#include "base/json.h"
#include "command/target/host_facts.h"

namespace pinfold {

// For reading. Json keeps its keys in order, which would make a large object slow to parse.
using StoredJson = nlohmann::json;

Json stored_facts(const HostFacts& facts);
// Throws if the JSON is damaged. A fact that the capture does not have stays unknown.
HostFacts restored_facts(const StoredJson& json);

// JSON can hold only UTF-8, but a path can have any byte except NUL. So in a name that is not UTF-8, each
// byte above 127 is stored as a NUL and two hexadecimal digits.
std::string stored_name(const std::string& name);
std::string restored_name(const std::string& stored);

}  // namespace pinfold
