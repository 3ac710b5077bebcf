// The processes and threads of this machine, from /proc.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "system/process_files.h"

namespace pinfold {

struct Process : KernelStat {
  uid_t user = 0;          // the real one, which a process keeps while it acts as another
  std::string affinity{};  // of its first thread, as the kernel's list
  // Where below /proc/PID a living thread's files are. The first thread may exit before the others.
  std::string living_thread = ".";
  std::string program{};  // the path of its executable, read only where its name is like a daemon's

  // Whether it is the daemon "slurmd" or "slurmstepd". Any user can give a process that name, and can even
  // make it root's by starting sudo under that name. So the executable decides, if this user may see it.
  bool is_daemon(std::string_view daemon) const;
};

using Processes = std::map<pid_t, Process>;

// Nothing for a zombie, a thread of the kernel, or a process that has gone or is hidden from this user.
std::optional<Process> read_process(pid_t pid);
Processes list_processes();

// The target of a link in /proc/PID, or empty.
std::string read_process_link(pid_t pid, const char* name);

// Gives the number if the user has no name.
std::string user_name(uid_t user);

}  // namespace pinfold
