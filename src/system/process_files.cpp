#include "system/process_files.h"

#include "base/files.h"
#include "base/text.h"
#include "system/root.h"

namespace pinfold {

std::optional<std::string> read_process_file(pid_t pid, const std::string& name) {
  return read_if_possible(formatted("{}/proc/{}/{}", system_root(), pid, name));
}

std::vector<std::string> thread_directories(pid_t pid) {
  std::vector<std::string> directories = list_directory(formatted("{}/proc/{}/task", system_root(), pid));
  for (std::string& directory : directories) directory.insert(0, "task/");
  return directories;
}

std::optional<KernelStat> read_stat(pid_t pid, const std::string& thread) {
  return parse_stat(read_process_file(pid, thread + "/stat").value_or(""));
}

std::optional<KernelStat> parse_stat(const std::string& text) {
  // The fields as proc(5) numbers them.
  enum { kState = 3, kParent, kFlags = 9, kUserTime = 14, kSysTime, kThreads = 20, kStart = 22, kCpu = 39 };
  enum : unsigned { kExiting = 0x4, kNoExecYet = 0x40, kKernelThread = 0x200000 };

  // The name stands in brackets and may hold anything, brackets too.
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(") ");
  if (open == std::string::npos || close == std::string::npos) return std::nullopt;
  const std::vector<std::string_view> fields = split(std::string_view(text).substr(close + 1), " ");
  if (fields.size() <= kStart - kState) return std::nullopt;
  const auto field = [&](std::size_t position) {
    const std::size_t at = position - kState;
    return at < fields.size() ? to_number<std::uint64_t>(fields[at]).value_or(0) : 0;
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

}  // namespace pinfold
