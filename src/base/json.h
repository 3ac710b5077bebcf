// JSON for captures, step records and the subcommands' output. A folder that includes this must link
// nlohmann_json.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace pinfold {

// RHEL 8 has 3.6, which can only write an object's keys in sorted order.
#if NLOHMANN_JSON_VERSION_MAJOR == 3 && NLOHMANN_JSON_VERSION_MINOR < 9
using Json = nlohmann::json;
#else
using Json = nlohmann::ordered_json;
#endif

template <typename Value, typename Convert = std::identity>
Json or_null(const std::optional<Value>& value, const Convert& convert = {}) {
  return value ? Json(convert(*value)) : Json(nullptr);
}

inline Json null_if_empty(const std::string& text) { return text.empty() ? Json(nullptr) : Json(text); }

// Bytes that are not UTF-8, as in a file name, become U+FFFD. All that is not ASCII is escaped, so that
// the text cannot drive a terminal.
inline std::string json_line(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}
inline std::string json_text(const Json& json) { return json_line(json, 2) + "\n"; }

}  // namespace pinfold
