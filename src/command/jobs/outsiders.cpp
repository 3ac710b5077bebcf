#include "command/jobs/outsiders.h"

#include <unistd.h>

namespace pinfold {
namespace {

constexpr useconds_t kSecondLookMicroseconds = 200'000;

struct BusyThread {
  pid_t pid;
  std::string directory;
  std::uint64_t cpu_ticks;
};

std::optional<KernelStat> if_running_on(const CpuSet& watched, pid_t pid, const std::string& directory) {
  auto stat = read_stat(pid, directory);
  if (!stat || stat->state != 'R' || !watched.has(Cpu{stat->last_cpu})) return std::nullopt;
  return stat;
}

std::vector<BusyThread> busy_threads(const JobSearch& search, const CpuSet& watched) {
  std::set<pid_t> insiders = search.stepds;
  insiders.insert(getpid());
  for (const auto& [job_name, job] : search.jobs) {
    for (const auto& [step_name, step] : job.steps) insiders.insert(step.pids.begin(), step.pids.end());
  }
  std::vector<BusyThread> busy;
  for (const auto& [pid, process] : search.processes) {
    const bool asleep = process.thread_count == 1 && process.state != 'R';
    if (asleep || process.is_daemon("slurmd") || insiders.contains(pid)) continue;
    // A process that a job started during the search is not among the insiders yet.
    if (insiders.contains(process.parent)) continue;
    for (const std::string& directory : thread_directories(pid)) {
      if (const auto stat = if_running_on(watched, pid, directory))
        busy.push_back({pid, directory, stat->cpu_ticks});
    }
  }
  return busy;
}

}  // namespace

std::vector<Outsider> find_outsiders(const JobSearch& search, const CpuSet& watched) {
  std::vector<Outsider> outsiders;
  if (watched.empty()) return outsiders;
  const std::vector<BusyThread> busy = busy_threads(search, watched);
  if (!busy.empty()) usleep(kSecondLookMicroseconds);
  for (const BusyThread& thread : busy) {
    const auto stat = if_running_on(watched, thread.pid, thread.directory);
    if (!stat || stat->cpu_ticks == thread.cpu_ticks) continue;
    if (outsiders.empty() || outsiders.back().pid != thread.pid) {
      const Process& process = search.processes.at(thread.pid);
      outsiders.push_back({thread.pid, process.name, user_name(process.user), {}});
    }
    outsiders.back().cpus.add(Cpu{stat->last_cpu});
  }
  return outsiders;
}

}  // namespace pinfold
