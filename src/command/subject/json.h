// JSON, as captures store it and the subcommands print it.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace pinfold {

// RHEL 8 has 3.6, which can only write an object's keys in sorted order.
#if NLOHMANN_JSON_VERSION_MAJOR == 3 && NLOHMANN_JSON_VERSION_MINOR < 9
using Json = nlohmann::json;
#else
using Json = nlohmann::ordered_json;
#endif

// Bytes that are not UTF-8, as in a file name, become U+FFFD. All that is not ASCII is escaped, so that
// the text cannot drive a terminal.
inline std::string json_text(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace pinfold
