#include "command/jobs/running.h"

#include <sys/stat.h>

#include <algorithm>

#include "command/jobs/device_probe.h"
#include "system/root.h"

namespace pinfold {
namespace {

std::vector<ThreadGroup> thread_groups(pid_t pid, const Process& process) {
  std::map<std::string, ThreadGroup> by_affinity;
  const auto count = [&](const std::string& affinity, bool running) {
    ThreadGroup& group = by_affinity[affinity];
    ++group.count;
    if (running) ++group.running;
  };
  if (process.thread_count == 1) {
    count(process.affinity, process.running);
  } else {
    for (const std::string& directory : thread_directories(pid)) {
      const std::string status = read_process_file(pid, directory + "/status").value_or("");
      const auto affinity = value_after(status, "Cpus_allowed_list:");
      if (affinity) count(*affinity, value_after(status, "State:").value_or("").starts_with('R'));
    }
  }
  std::vector<ThreadGroup> groups;
  for (auto& [affinity, group] : by_affinity) {
    group.cpus = CpuSet::parse(affinity);
    groups.push_back(std::move(group));
  }
  return groups;
}

// Also true where either may not be looked at.
bool may_run_same_program(pid_t first, pid_t second) {
  struct stat one {};
  struct stat other {};
  if (stat(rooted(formatted("/proc/{}/exe", first)).c_str(), &one) != 0) return true;
  if (stat(rooted(formatted("/proc/{}/exe", second)).c_str(), &other) != 0) return true;
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

// Slurm puts a process into /slurm/uid_N/job_N/step_N or nowhere, and never into one of the first two alone.
bool is_above_jobs(const std::string& cpuset) {
  const std::vector<std::string_view> names = split(cpuset, "/");
  if (names.empty() || (names[0] != "slurm" && !names[0].starts_with("slurm_"))) return false;
  return names.size() == 1 || (names.size() == 2 && names[1].starts_with("uid_"));
}

class Observer {
 public:
  Observer(const JobSearch& search, const std::string& cgroup_root)
      : search_(search), root_(cgroup_root), values_(cgroup_root) {
    for (const auto& [pid, process] : search.processes) parents_.insert(process.parent);
  }

  std::vector<RunningJob> run(std::span<const GresDevice> devices) {
    std::vector<RunningJob> jobs;
    for (const auto& [job_name, found] : search_.jobs) {
      RunningJob& job = jobs.emplace_back(RunningJob{found.id, found.cgroup, {}});
      for (const auto& [step_name, step] : found.steps) job.steps.push_back(examine_step(step_name, step));
    }
    add_devices(jobs, devices);
    std::ranges::sort(jobs, {}, &RunningJob::id);
    return jobs;
  }

 private:
  struct Cgroups {
    Membership membership;
    Enforced fence;  // without the devices
  };

  // By the text of /proc/PID/cgroup, which many processes have in common.
  const Cgroups& cgroups_named(const std::string& text) {
    if (const auto known = cgroups_.find(text); known != cgroups_.end()) return known->second;
    const Membership membership(text);
    const Enforced fence{values_.cpus(membership), values_.memory_limit(membership), {}};
    return cgroups_.emplace(text, Cgroups{membership, fence}).first->second;
  }

  RunningStep examine_step(const std::string& name, const FoundStep& found) {
    RunningStep step{name, found.cgroup, found.has_stepd, {}, {}};
    for (const pid_t pid : found.pids) {
      const Process& process = search_.processes.at(pid);
      const auto groups = read_process_file(pid, "cgroup");
      if (!groups || is_unstarted_task(pid, process)) continue;
      const Cgroups& cgroups = cgroups_named(*groups);
      RunningProcess examined = examine_process(pid, process, cgroups);
      if (examined.threads.empty()) continue;  // it has just ended
      examined.is_task = name != "extern" && is_child_of_stepd(process);
      if (examined.is_task) examined.rank = rank_of(pid);
      if (step.memory.empty()) step.memory = values_.step_memory(cgroups.membership);
      step.processes.push_back(std::move(examined));
    }
    return step;
  }

  RunningProcess examine_process(pid_t pid, const Process& process, const Cgroups& cgroups) {
    const Membership& membership = cgroups.membership;
    RunningProcess examined;
    examined.pid = pid;
    examined.name = process.name;
    examined.user = process.user;
    examined.has_children = parents_.contains(pid);
    examined.threads = thread_groups(pid, process);
    for (const ThreadGroup& group : examined.threads) examined.affinity |= group.cpus;
    examined.fence = cgroups.fence;
    v1_ = membership.v1();
    const std::string& cpuset = membership.group(PINFOLD_CPUSET);
    if (v1_ && is_above_jobs(cpuset)) examined.moved_to_cpuset = cpuset;
    device_groups_[pid] = membership.group(PINFOLD_DEVICES);
    return examined;
  }

  static std::optional<unsigned> rank_of(pid_t pid) {
    const std::string environment = read_process_file(pid, "environ").value_or("");
    return to_number<unsigned>(value_after(environment, "SLURM_PROCID=", '\0').value_or(""));
  }

  bool is_child_of_stepd(const Process& process) const {
    if (search_.partly_hidden) return !search_.processes.contains(process.parent);
    return search_.stepds.contains(process.parent);
  }

  // Between its fork and its exec, a task is still slurmstepd and may not be fenced yet.
  bool is_unstarted_task(pid_t pid, const Process& process) const {
    return process.name.starts_with("slurmstepd") && is_child_of_stepd(process) &&
           may_run_same_program(pid, process.parent);
  }

  void add_devices(std::vector<RunningJob>& jobs, std::span<const GresDevice> devices) const {
    std::set<std::string> groups;
    for (const auto& [pid, group] : device_groups_) groups.insert(group);
    const std::map<std::string, Grants> open = probe_devices(root_, v1_, groups, devices);
    for (RunningJob& job : jobs) {
      for (RunningStep& step : job.steps) {
        for (RunningProcess& process : step.processes) {
          const auto tried = open.find(device_groups_.at(process.pid));
          if (tried != open.end()) process.fence.devices = tried->second;
        }
      }
    }
  }

  const JobSearch& search_;
  const std::string& root_;
  CgroupValues values_;
  std::map<std::string, Cgroups> cgroups_;
  std::set<pid_t> parents_;
  std::map<pid_t, std::string> device_groups_;
  bool v1_ = false;
};

}  // namespace

std::vector<RunningJob> observe_jobs(const JobSearch& search, const std::string& cgroup_root,
                                     std::span<const GresDevice> devices) {
  return Observer(search, cgroup_root).run(devices);
}

}  // namespace pinfold
