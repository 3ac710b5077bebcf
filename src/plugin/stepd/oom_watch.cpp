#include "plugin/stepd/oom_watch.h"

#include <utility>

namespace pinfold {

void OomWatch::start() {
  host_.watch_oom();
  watching_ = true;
}

void OomWatch::stop() {
  std::uint64_t kills = 0;
  if (std::exchange(watching_, false)) host_.count_oom_kills(&kills);
}

// A failed task is looked into at once, so that srun names the cause. The last one covers the rest.
bool OomWatch::ended_in_oom(unsigned task, bool failed) {
  if (!watching_) return false;
  std::uint64_t kills = 0;
  if (--running_ == 0) {
    watching_ = false;
    // On v2 Slurm has no watcher to stop, and reads four files where one will do.
    const bool counted = !groups_.v1() && guarded([&] { kills = kills_so_far(task); });
    if (!counted && !host_.count_oom_kills(&kills)) kills = kills_so_far(task);
  } else if (failed && !reported_) {
    kills = kills_so_far(task);
  }
  if (kills == 0 || std::exchange(reported_, true)) return false;
  log(host_, PINFOLD_ERROR,
      message("{} oom_kill event(s): the kernel killed processes of this step, which ran out of memory",
              kills));
  return true;
}

// Asking Slurm would end its count. v1 counts a kill only in the victim's own group, which
// jobacct_gather/cgroup makes the task's.
std::uint64_t OomWatch::kills_so_far(unsigned task) const {
  const auto count = [&](const std::string& group) {
    return ControlFile{PINFOLD_MEMORY, group, groups_.v1() ? "memory.oom_control" : "memory.events"}
        .read_number("oom_kill ");
  };
  if (!groups_.v1()) return count(groups_.step());
  std::uint64_t kills = 0;
  for (const std::string& group : {groups_.step(), groups_.task_group(task)}) {
    guarded([&] { kills += count(group); });
  }
  return kills;
}

}  // namespace pinfold
