#include "command/process/processes.h"

#include <pwd.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "system/root.h"

namespace pinfold {

std::optional<std::string> read_process_file(pid_t pid, const std::string& name) {
  try {
    return read_file(formatted("{}/proc/{}/{}", system_root(), pid, name));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<std::string> thread_directories(pid_t pid) {
  std::vector<std::string> directories = list_directory(formatted("{}/proc/{}/task", system_root(), pid));
  for (std::string& directory : directories) directory.insert(0, "task/");
  return directories;
}

std::optional<std::string> value_after(std::string_view text, std::string_view key, char separator) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    if (at > 0 && text[at - 1] != separator) continue;
    const std::string_view rest = text.substr(at + key.size());
    return std::string(trim(rest.substr(0, rest.find(separator))));
  }
  return std::nullopt;
}

std::optional<KernelStat> read_stat(pid_t pid, const std::string& name) {
  // The fields as proc(5) numbers them.
  enum {
    kState = 3,
    kParent = 4,
    kFlags = 9,
    kUserTime = 14,
    kSystemTime = 15,
    kThreads = 20,
    kStart = 22,
    kCpu = 39
  };
  constexpr std::uint64_t kKernelThreadFlag = 0x00200000;

  const std::string text = read_process_file(pid, name).value_or("");
  // The name stands in brackets and may hold anything, brackets too.
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(") ");
  if (open == std::string::npos || close == std::string::npos) return std::nullopt;
  const std::vector<std::string_view> fields = split(std::string_view(text).substr(close + 1), " ");
  if (fields.size() <= kCpu - kState) return std::nullopt;
  const auto field = [&](std::size_t position) {
    return to_number<std::uint64_t>(fields[position - kState]).value_or(0);
  };
  return KernelStat{.name = text.substr(open + 1, close - open - 1),
                    .state = fields[0].front(),
                    .parent = static_cast<pid_t>(field(kParent)),
                    .kernel_thread = (field(kFlags) & kKernelThreadFlag) != 0,
                    .cpu_ticks = field(kUserTime) + field(kSystemTime),
                    .thread_count = static_cast<unsigned>(field(kThreads)),
                    .start_ticks = field(kStart),
                    .last_cpu = static_cast<unsigned>(field(kCpu))};
}

Processes list_processes() {
  const std::string boot_text = value_after(read_file(rooted("/proc/stat")), "btime").value_or("");
  const std::time_t boot = to_number<std::time_t>(boot_text).value_or(0);
  const std::time_t ticks_per_second = sysconf(_SC_CLK_TCK);
  Processes processes;
  for (const std::string& entry : list_directory(rooted("/proc"))) {
    const auto pid = to_number<pid_t>(entry);
    if (!pid) continue;
    const auto stat = read_stat(*pid, "stat");
    if (!stat || stat->kernel_thread) continue;
    // A process whose first thread has left looks like a zombie while the others go on.
    if (stat->state == 'Z' && stat->thread_count <= 1) continue;
    const std::string status = read_process_file(*pid, "status").value_or("");
    const std::string user_ids = value_after(status, "Uid:").value_or("");
    const auto user = to_number<uid_t>(user_ids.substr(0, user_ids.find('\t')));
    if (!user) continue;
    processes[*pid] = {.parent = stat->parent,
                       .name = stat->name,
                       .started = boot + static_cast<std::time_t>(stat->start_ticks) / ticks_per_second,
                       .of_root = *user == 0,
                       .user = *user,
                       .thread_count = stat->thread_count,
                       .running = stat->state == 'R',
                       .affinity = value_after(status, "Cpus_allowed_list:").value_or("")};
  }
  return processes;
}

std::string user_name(uid_t user) {
  const passwd* entry = getpwuid(user);
  return entry == nullptr ? std::to_string(user) : entry->pw_name;
}

}  // namespace pinfold
