#include "command/process/processes.h"

#include <pwd.h>

#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "system/root.h"

namespace pinfold {

std::string read_process_link(pid_t pid, const char* name) {
  std::error_code ignored;
  return std::filesystem::read_symlink(formatted("{}/proc/{}/{}", system_root(), pid, name), ignored);
}

bool Process::is_daemon(std::string_view daemon) const {
  // Debian's file is slurmd-wlm, and one that a package has replaced gets a suffix.
  const auto fits = [&](std::string_view file) {
    return file.substr(0, file.find_first_of("-.; ")) == daemon;
  };
  return user == 0 && fits(name) && (program.empty() || fits(file_name_of(program)));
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
