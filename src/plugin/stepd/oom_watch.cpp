#include "plugin/stepd/oom_watch.h"

#include <utility>

#include "plugin/host/host.h"

namespace pinfold {

void OomWatch::start() {
  host_.watch_oom();
  watching_ = true;
}

void OomWatch::stop() {
  std::uint64_t kills = 0;
  if (std::exchange(watching_, false)) host_.count_oom_kills(&kills);
}

// A task that has failed is looked into at once, so that srun names the cause beside that task.
bool OomWatch::ended_in_oom(unsigned task, bool failed) {
  if (!watching_) return false;
  std::uint64_t kills = 0;
  if (--running_ == 0) {
    watching_ = false;
    kills = final_count(task);
  } else if (failed && !reported_) {
    kills = kills_so_far(task);
  }
  if (kills == 0 || std::exchange(reported_, true)) return false;
  log(host_, PINFOLD_ERROR,
      message("{} oom_kill event(s): the kernel killed processes of this step, which ran out of memory",
              kills));
  return true;
}

// The count comes from the kernel's file or from Slurm. If one fails, the other is tried.
std::uint64_t OomWatch::final_count(unsigned task) const {
  std::uint64_t kills = 0;
  // On v2 Slurm has no watcher that needs stopping, and reads four files where one will do.
  if (!cgroups_.v1() && guarded([&] { kills = kills_so_far(task); })) return kills;
  if (host_.count_oom_kills(&kills)) return kills;
  return kills_so_far(task);
}

// From the kernel, since Slurm stops counting once it has been asked.
std::uint64_t OomWatch::kills_so_far(unsigned task) const {
  constexpr std::string_view kKey = "oom_kill ";
  if (!cgroups_.v1())
    return cgroups_.file(PINFOLD_MEMORY, cgroups_.step(), "memory.events").read_number(kKey);

  // v1 counts a kill only in the victim's own cgroup. With jobacct_gather/cgroup that is the task's.
  std::uint64_t kills = 0;
  for (const std::string& group : {cgroups_.step(), cgroups_.task_group(task)}) {
    guarded([&] { kills += cgroups_.file(PINFOLD_MEMORY, group, "memory.oom_control").read_number(kKey); });
  }
  return kills;
}

}  // namespace pinfold
