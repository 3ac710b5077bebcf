// Text: formatting, errors, and taking strings apart.
#pragma once

#include <fmt/core.h>

#include <charconv>
#include <cstdio>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace pinfold {

// RHEL 8 has fmt 6, which checks a format when it is used and not when it is compiled.
template <typename... Args>
#if FMT_VERSION >= 80000
using Format = fmt::format_string<Args...>;
#else
using Format = fmt::string_view;
#endif

// fmt's engine is compiled once, behind this call. slurmstepd then needs no libfmt, and no other file has
// to compile the engine again.
std::string run_format(fmt::string_view format, fmt::format_args arguments);

template <typename... Args>
std::string formatted(Format<Args...> format, Args&&... args) {
  return run_format(format, fmt::make_format_args(args...));
}

// The same as formatted(), for a sentence that an admin or a user may look up. tests/host/messages checks
// that each example in the docs matches such a call, or an Error.
template <typename... Args>
std::string message(Format<Args...> format, Args&&... args) {
  return run_format(format, fmt::make_format_args(args...));
}

class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(Format<Args...> format, Args&&... args)
      : std::runtime_error(run_format(format, fmt::make_format_args(args...))) {}
};

// An Error from a lasting fault of the node, which drains it. Any other Error only refuses the step.
class NodeFault : public Error {
 public:
  using Error::Error;
};

std::string errno_text(int number);

// An Error from a system call, for a caller that acts on its errno. The reason is added to the text.
class SystemError : public Error {
 public:
  template <typename... Args>
  SystemError(int number, Format<Args...> format, Args&&... args)
      : Error("{}: {}", run_format(format, fmt::make_format_args(args...)), errno_text(number)),
        number_(number) {}

  int number() const { return number_; }

 private:
  int number_;
};

// A failure shows in ferror() or at the next fflush().
template <typename... Args>
void print_to(std::FILE* stream, Format<Args...> format, Args&&... args) {
  const std::string text = run_format(format, fmt::make_format_args(args...));
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stream));
}

std::string join(const auto& items, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += formatted("{}{}", before, item);
    before = separator;
  }
  return text;
}

// Escapes control characters, so that the text stays one line and cannot drive a terminal.
std::string printable(std::string_view text);

// The non-empty pieces between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

std::string_view trim(std::string_view text);

// The trimmed rest of the first line that starts with `key`. Lines end at `separator`.
std::optional<std::string> value_after(std::string_view text, std::string_view key, char separator = '\n');

// Nothing unless the whole text is a number that fits.
template <typename Number>
std::optional<Number> to_number(std::string_view text, int base = 10) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace pinfold
