// The processes and threads of this machine, from /proc.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pinfold {

struct Process {
  pid_t parent = 0;
  std::string name;  // of its own choosing
  std::time_t started = 0;
  bool of_root = false;
  uid_t user = 0;  // the real one, which a process keeps while it acts as another
  unsigned thread_count = 1;
  bool running = false;  // its first thread, at this moment
  std::string affinity;  // of its first thread, as the kernel's list
};

using Processes = std::map<pid_t, Process>;

// Those that live and that this user may see. The kernel's own threads are left out.
Processes list_processes();

// What /proc/PID/stat says of a process, or /proc/PID/task/TID/stat of one thread.
struct KernelStat {
  std::string name;
  char state = '?';
  pid_t parent = 0;
  bool kernel_thread = false;
  std::uint64_t cpu_ticks = 0;
  unsigned thread_count = 1;
  std::uint64_t start_ticks = 0;  // since boot
  unsigned last_cpu = 0;
};

// Nothing once it has gone. `name` is "stat" or "task/TID/stat".
std::optional<KernelStat> read_stat(pid_t pid, const std::string& name);

// A file of /proc/PID, or nothing once the process has gone or where it may not be read.
std::optional<std::string> read_process_file(pid_t pid, const std::string& name);

// For each thread, its directory below /proc/PID, such as "task/17".
std::vector<std::string> thread_directories(pid_t pid);

// What follows `key` in text that has one "key value" to a line, or between other separators.
std::optional<std::string> value_after(std::string_view text, std::string_view key, char separator = '\n');

// The number itself for a user without a name.
std::string user_name(uid_t user);

}  // namespace pinfold
