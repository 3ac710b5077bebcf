#include "command/process/processes.h"

#include <pwd.h>

#include <filesystem>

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

std::string read_process_link(pid_t pid, const char* name) {
  std::error_code ignored;
  return std::filesystem::read_symlink(formatted("{}/proc/{}/{}", system_root(), pid, name), ignored);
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

std::optional<KernelStat> read_stat(pid_t pid, const std::string& thread) {
  // The fields as proc(5) numbers them.
  enum { kState = 3, kParent, kFlags = 9, kUserTime = 14, kSysTime, kThreads = 20, kStart = 22, kCpu = 39 };
  enum : unsigned { kExiting = 0x4, kNoExecYet = 0x40, kKernelThread = 0x200000 };

  const std::string text = read_process_file(pid, thread + "/stat").value_or("");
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
                    .kernel_thread = (field(kFlags) & kKernelThread) != 0,
                    .exiting = (field(kFlags) & kExiting) != 0,
                    .has_execed = (field(kFlags) & kNoExecYet) == 0,
                    .cpu_ticks = field(kUserTime) + field(kSysTime),
                    .thread_count = static_cast<unsigned>(field(kThreads)),
                    .start_ticks = field(kStart),
                    .last_cpu = static_cast<unsigned>(field(kCpu))};
}

bool Process::is_daemon(std::string_view daemon) const {
  // Debian's file is slurmd-wlm, and one that a package has replaced gets a suffix.
  const auto fits = [&](std::string_view file) {
    return file.substr(0, file.find_first_of("-.; ")) == daemon;
  };
  return user == 0 && fits(name) && (program.empty() || fits(program.substr(program.rfind('/') + 1)));
}

std::optional<Process> read_process(pid_t pid) {
  const auto stat = read_stat(pid, ".");
  if (!stat || stat->kernel_thread || (stat->state == 'Z' && stat->thread_count <= 1)) return std::nullopt;
  const std::string status = read_process_file(pid, "status").value_or("");
  const std::string user_ids = value_after(status, "Uid:").value_or("");
  const auto user = to_number<uid_t>(user_ids.substr(0, user_ids.find('\t')));
  if (!user) return std::nullopt;
  Process process{*stat, *user, value_after(status, "Cpus_allowed_list:").value_or("")};
  if (process.name.starts_with("slurm")) process.program = read_process_link(pid, "exe");
  if (!process.exiting) return process;
  for (const std::string& thread : thread_directories(pid)) {
    if (const auto own = read_stat(pid, thread); own && !own->exiting) process.living_thread = thread;
  }
  return process;
}

Processes list_processes() {
  Processes processes;
  for (const std::string& entry : list_directory(rooted("/proc"))) {
    const auto pid = to_number<pid_t>(entry);
    if (auto process = pid ? read_process(*pid) : std::nullopt) processes.emplace(*pid, std::move(*process));
  }
  return processes;
}

std::string user_name(uid_t user) {
  const passwd* entry = getpwuid(user);
  return entry == nullptr ? std::to_string(user) : entry->pw_name;
}

}  // namespace pinfold
