// What the subcommands print.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <string>

#include "pinfold/text.h"

namespace pinfold {

using Json = nlohmann::ordered_json;

enum ExitStatus { kClean = 0, kFindings = 1, kCouldNotRun = 2 };

// Bytes that are not UTF-8, as in a file name, become U+FFFD.
inline std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

enum class Tint { none = 0, bold = 1, red = 31, green = 32, yellow = 33 };

inline void print_line(std::string_view text, Tint tint = Tint::none) {
  static const bool colours = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  if (colours && tint != Tint::none) {
    fmt::print("\033[{}m{}\033[0m\n", static_cast<int>(tint), printable(text));
  } else {
    fmt::print("{}\n", printable(text));
  }
}

}  // namespace pinfold
