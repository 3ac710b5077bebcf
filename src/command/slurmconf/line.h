// One line of a Slurm config file, as Key=value settings: reading it, changing it and writing it again.
#pragma once

#include "base/text.h"
#include "rules/finding.h"

namespace pinfold {

// Slurm reads its keys and values in any case.
std::string lower(std::string_view text);
bool same_ignoring_case(std::string_view left, std::string_view right);
bool is_any(std::string_view text, std::initializer_list<std::string_view> choices);

inline constexpr std::string_view kBlanks = " \t\r\n\v\f";
inline bool is_blank(char letter) { return kBlanks.find(letter) != std::string_view::npos; }

Settings parse_settings(std::string_view text);

// A line with its continuations joined. One without settings stands for the end of its file.
struct Line {
  std::string file;
  std::size_t number = 0;
  Settings settings;
  std::size_t continuations = 0;  // how many more lines of the file it takes
  bool has_odd_space = false;     // a no-break space, as in text that was pasted from a web page

  // The last value of the key, whose case does not matter.
  std::optional<std::string> find(std::string_view key) const;
  bool starts_with(std::string_view key) const;
  bool is_at(const Line& other) const { return number == other.number && file == other.file; }

  // A copy with these settings. Each replaces the same key, under either of its names, or else is added.
  Line with(const Settings& changes) const;
  Line without(std::string_view key) const;
  std::string text() const;

  // A sentence to add to any message about this line, if it has a no-break space. Otherwise empty.
  std::string remark() const;

  // Throws the error with this line's file and number in front.
  [[noreturn]] void reject(const Error& error) const;
  // Returns what `work` returns, and rejects this line if it throws an Error.
  auto blame(const auto& work) const {
    try {
      return work();
    } catch (const Error& error) {
      reject(error);
    }
  }
};

}  // namespace pinfold
