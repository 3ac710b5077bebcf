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
  warning,  // jobs run, but probably not as the admin intends
  advice,   // the config may be intended as it is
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

// How to fix a finding: either settings to write, or an instruction in a sentence.
struct Remedy {
  Remedy() = default;
  Remedy(std::string text) : instruction(std::move(text)) {}
  Remedy(Settings right) : settings(std::move(right)) {}
  Remedy(Setting right) : settings{std::move(right)} {}

  std::string text() const { return instruction + settings_text(settings); }

  std::string instruction;
  Settings settings;
};

// Replaces the lines from `line` to `last_line` of a config file. Past the file's end, it appends.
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
  std::optional<unsigned> record{};  // counts this node's lines of gres.conf
  std::optional<std::uint32_t> job{};

  // Only the command fills in these three, since slurmd does not keep the text of its config.
  std::string file{};
  std::size_t line = 0;
  std::vector<Edit> edits{};  // together they apply the remedy; empty if the admin must decide
};

using Findings = std::vector<Finding>;

inline Severity error_if(bool jobs_fail) { return jobs_fail ? Severity::error : Severity::warning; }

inline const char* severity_name(Severity severity) {
  if (severity == Severity::error) return "error";
  return severity == Severity::warning ? "warning" : "advice";
}

}  // namespace pinfold
