// Calling Slurm from C++, and being called by it.
#pragma once

#include <unistd.h>

#include <exception>
#include <string_view>

#include "base/text.h"
#include "pinfold/abi.h"

namespace pinfold {

inline std::string_view or_empty(const char* text) { return text == nullptr ? "" : text; }

inline void log(const pinfold_host& host, pinfold_severity severity, std::string_view text) {
  host.log(severity, printable(text).c_str());
}

inline void log_each(const pinfold_host& host, pinfold_severity severity,
                     const std::vector<std::string>& lines) {
  for (const std::string& line : lines) log(host, severity, line);
}

// In a task. It is one write, so that the lines of several tasks do not mix.
inline void tell_user(std::string_view node_name, const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines)
    text += printable(formatted("pinfold: {}: {}", node_name, line)) + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

// Runs `work` so that no exception reaches Slurm. False, after `on_error`, if it threw.
bool guarded(const auto& work, const auto& on_error) noexcept {
  try {
    try {
      work();
      return true;
    } catch (const std::exception& error) {
      on_error(error);
    }
  } catch (...) {  // out of memory even for the report
    return false;
  }
  return false;
}

// For work whose failure the caller makes up for.
bool guarded(const auto& work) noexcept {
  return guarded(work, [](const std::exception&) {});
}

bool or_log(const pinfold_host& host, pinfold_severity severity, const auto& work) noexcept {
  return guarded(work, [&](const std::exception& error) { log(host, severity, error.what()); });
}

// For a call into Slurm that has failed.
inline Error slurm_could_not(std::string_view what) {
  return Error("Slurm could not {}; slurmd's log has its error", what);
}

}  // namespace pinfold
