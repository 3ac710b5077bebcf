// What the subcommands print.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "base/json.h"
#include "base/text.h"

namespace pinfold {

enum ExitStatus { kClean = 0, kFindings = 1, kCouldNotRun = 2 };

enum class Tint { none = 0, bold = 1, red = 31, green = 32, yellow = 33 };

inline void print_line(std::string_view text, Tint tint = Tint::none) {
  static const bool colours = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  if (colours && tint != Tint::none) {
    print_to(stdout, "\033[{}m{}\033[0m\n", static_cast<int>(tint), printable(text));
  } else {
    print_to(stdout, "{}\n", printable(text));
  }
}

// A line on stderr, which starts with the program's name.
inline void print_notice(std::string_view text) { print_to(stderr, "pinfold: {}\n", printable(text)); }
inline void print_warning(const std::string& text) { print_notice("warning: " + text); }

inline void print_json(const Json& json) { print_to(stdout, "{}", json_text(json)); }

}  // namespace pinfold
