#pragma once

#include <sys/types.h>

#include <ctime>
#include <map>
#include <optional>
#include <string>

namespace pinfold {

struct Process {
  pid_t parent = 0;
  std::string name;
  std::time_t started = 0;
  bool of_root = false;
};

// The living processes, by pid.
std::map<pid_t, Process> list_processes();

// A file of /proc/PID, or nothing once the process has gone or where it may not be read.
std::optional<std::string> read_process_file(pid_t pid, const char* name);

// What follows `key` in text that has one "key value" to a line, or to a NUL.
std::optional<std::string> value_after(std::string_view text, std::string_view key, char separator = '\n');

}  // namespace pinfold
