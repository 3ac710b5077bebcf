// The files of one process in /proc.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace pinfold {

// What the kernel's stat file says of a process, or of one of its threads.
struct KernelStat {
  std::string name;  // which the process can set to anything
  char state = '?';
  pid_t parent = 0;
  bool kernel_thread = false;
  bool exiting = false;     // also true of a zombie
  bool has_execed = false;  // since its fork
  std::uint64_t cpu_ticks = 0;
  unsigned thread_count = 1;
  std::uint64_t start_ticks = 0;  // since boot
  unsigned last_cpu = 0;
};

// Nothing once the process has exited. `thread` is "." for the whole process, or one of thread_directories().
std::optional<KernelStat> read_stat(pid_t pid, const std::string& thread);
std::optional<KernelStat> parse_stat(const std::string& text);

// A file of /proc/PID, or nothing once the process has gone or where it may not be read.
std::optional<std::string> read_process_file(pid_t pid, const std::string& name);

// For each thread, its directory below /proc/PID, such as "task/17".
std::vector<std::string> thread_directories(pid_t pid);

}  // namespace pinfold
