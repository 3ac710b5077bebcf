// Facts and file names, to and from the JSON of a capture.
#pragma once

#include "base/json.h"
#include "command/target/host_facts.h"

namespace pinfold {

// What is read needs no order of keys, and keeping one would make a large object slow to read.
using StoredJson = nlohmann::json;

Json stored_facts(const HostFacts& facts);
// Throws where they are damaged. A fact that the capture's release did not know is left unknown.
HostFacts restored_facts(const StoredJson& json);

// JSON holds only UTF-8, and a path any bytes but NUL. In a name that is not UTF-8, each byte above 127
// becomes a NUL and two hexadecimal digits.
std::string stored_name(const std::string& name);
std::string restored_name(const std::string& stored);

}  // namespace pinfold
