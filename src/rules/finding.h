// One thing that is wrong with a node, as slurmd logs it and as `pinfold check` and `audit` print it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/plural.h"
#include "rules/catalog.h"

namespace pinfold {

enum class Severity {
  error,    // jobs fail, or escape a fence that the config asks for
  warning,  // jobs run, but hardly as the admin means
  advice,   // the config may well be meant as it is
};

struct Setting {
  std::string key;
  std::string value;
};
using Settings = std::vector<Setting>;

// "Key=value Key=value", for a message.
inline std::string settings_text(const Settings& settings) {
  std::string text;
  for (const Setting& setting : settings) text += " " + setting.key + "=" + setting.value;
  return text.erase(0, 1);
}

// Settings to write, or else an instruction.
struct Remedy {
  Remedy() = default;
  Remedy(std::string text) : instruction(std::move(text)) {}
  Remedy(Settings right) : settings(std::move(right)) {}
  Remedy(Setting right) : settings{std::move(right)} {}

  std::string text() const { return instruction + settings_text(settings); }

  std::string instruction;
  Settings settings;
};

// New text for some lines of a config file. Past the file's last line, it is appended.
struct Edit {
  std::string file;
  std::size_t line = 0;
  std::size_t last_line = 0;
  std::vector<std::string> corrected_lines;
};

struct Finding {
  Code code{};
  std::string text;  // what is wrong, and what it does to jobs
  Remedy remedy{};
  Severity severity = Severity::error;
  std::optional<unsigned> record{};  // which of the node's lines in gres.conf
  std::optional<std::uint32_t> job{};

  // Only the command knows these, since slurmd does not keep its config's text.
  std::string file{};
  std::size_t line = 0;
  std::vector<Edit> edits{};  // all that the remedy takes; none where it is an instruction
};

using Findings = std::vector<Finding>;

inline Severity error_if(bool jobs_fail) { return jobs_fail ? Severity::error : Severity::warning; }

inline const char* severity_name(Severity severity) {
  if (severity == Severity::error) return "error";
  return severity == Severity::warning ? "warning" : "advice";
}

}  // namespace pinfold
