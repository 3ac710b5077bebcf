#include "follow/new_processes.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "system/root.h"

namespace pinfold {
namespace {

// /proc is listed where the ids have wrapped or leapt. It is also listed now and then, in case an id was
// missed or a container shows a made-up latest one.
constexpr pid_t kMostIdsToTry = 10000;
constexpr unsigned kCallsBetweenListings = 128;

pid_t latest_id() {
  const std::string text = read_file(rooted("/proc/loadavg"));
  return to_number<pid_t>(trim(std::string_view(text).substr(text.rfind(' ') + 1))).value_or(0);
}

// Signal 0 sends nothing. The call fails for another user's process, and for any thread but a process's
// first.
bool is_own_process(pid_t id) { return syscall(SYS_tgkill, id, id, 0) == 0; }

}  // namespace

std::vector<pid_t> NewProcesses::find() {
  const pid_t latest = latest_id();
  const pid_t earlier = latest_[0];
  latest_ = {latest_[1], latest};

  std::vector<pid_t> found;
  if (latest < earlier || latest - earlier > kMostIdsToTry || ++calls_ % kCallsBetweenListings == 0) {
    for (const std::string& name : list_directory(rooted("/proc"))) {
      if (const auto id = to_number<pid_t>(name); id && is_own_process(*id)) found.push_back(*id);
    }
    std::ranges::sort(found);
    return found;
  }
  for (pid_t id = earlier + 1; id <= latest; ++id) {
    if (is_own_process(id)) found.push_back(id);
  }
  return found;
}

}  // namespace pinfold
