#include "command/live/processes.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

namespace pinfold {

std::optional<std::string> read_process_file(pid_t pid, const char* name) {
  try {
    return read_file(formatted("/proc/{}/{}", pid, name));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<std::string> value_after(std::string_view text, std::string_view key, char separator) {
  for (const std::string_view line : split(text, std::string_view(&separator, 1))) {
    if (line.starts_with(key)) return std::string(trim(line.substr(key.size())));
  }
  return std::nullopt;
}

std::map<pid_t, Process> list_processes() {
  const auto boot =
      to_number<std::time_t>(value_after(read_file("/proc/stat"), "btime").value_or("")).value_or(0);
  std::map<pid_t, Process> processes;
  for (const std::string& entry : list_directory("/proc")) {
    const auto pid = to_number<pid_t>(entry);
    const auto status = pid ? read_process_file(*pid, "stat") : std::nullopt;
    if (!pid || !status) continue;
    // The name may hold anything, brackets too.
    const std::size_t open = status->find('(');
    const std::size_t close = status->rfind(')');
    const auto fields = split(std::string_view(*status).substr(close + 1), " ");
    constexpr std::size_t kStartTime = 19;
    struct stat owner {};
    if (fields.size() <= kStartTime || fields[0] == "Z" || stat(("/proc/" + entry).c_str(), &owner) != 0) {
      continue;
    }
    // A process that may not be traced seems to be root's, whoever runs it.
    const bool of_root =
        owner.st_uid == 0 &&
        value_after(read_process_file(*pid, "status").value_or(""), "Uid:").value_or("").starts_with("0\t");
    processes[*pid] = {to_number<pid_t>(fields[1]).value_or(0), status->substr(open + 1, close - open - 1),
                       boot + to_number<std::time_t>(fields[kStartTime]).value_or(0) / sysconf(_SC_CLK_TCK),
                       of_root};
  }
  return processes;
}

}  // namespace pinfold
