// JSON, as captures store it and the subcommands print it.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace pinfold {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8, as in a file name, become U+FFFD.
inline std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace pinfold
