// One thing that is wrong with a node, as slurmd logs it and as `pinfold check` and `audit` print it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace pinfold {

enum class Severity {
  error,    // jobs fail, or escape a fence that the config asks for
  warning,  // jobs run, but hardly as the admin means
  advice,   // the config may well be meant as it is
};

// New text for some lines of a config file. Past the file's last line, it is appended.
struct Edit {
  std::string file;
  std::size_t line = 0;
  std::size_t last_line = 0;
  std::vector<std::string> corrected_lines;
};

struct Finding {
  enum class About { slurm_conf, node_line, cgroup_conf, gres_conf, running_job };

  std::string code;  // stable, for scripts
  About about = About::slurm_conf;
  std::string text;                  // what is wrong, and what it does to jobs
  std::string remedy{};              // the right settings, as Key=value, or what else to do
  std::optional<unsigned> record{};  // which of the node's lines in gres.conf
  std::optional<std::uint32_t> job{};
  Severity severity = Severity::error;
  bool drains = true;  // under `pinfold check --drain`

  // Only the command knows these, since slurmd does not keep its config's text.
  std::string file{};
  std::size_t line = 0;
  std::vector<Edit> edits{};  // all that the remedy takes; none where it is an action

  bool remedy_is_setting() const { return remedy.find('=') < remedy.find(' '); }
};

using Findings = std::vector<Finding>;

inline Finding as_warning(Finding finding) {
  finding.severity = Severity::warning;
  finding.drains = false;
  return finding;
}

// The list of these is closed: sites that run `check --drain` count on what it drains for.
inline Finding as_draining_warning(Finding finding) {
  finding.severity = Severity::warning;
  return finding;
}

inline Finding as_advice(Finding finding) {
  finding.severity = Severity::advice;
  finding.drains = false;
  return finding;
}

inline const char* severity_name(Severity severity) {
  if (severity == Severity::error) return "error";
  return severity == Severity::warning ? "warning" : "advice";
}

}  // namespace pinfold
