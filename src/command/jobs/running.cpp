#include "command/jobs/running.h"

#include <algorithm>

#include "command/jobs/device_probe.h"
#include "follow/follower.h"

namespace pinfold {
namespace {

std::vector<ThreadGroup> thread_groups(pid_t pid, const Process& process) {
  std::vector<ThreadGroup> groups;
  const auto count = [&](const std::string& affinity, char state) {
    if (state != 'Z') add_threads(groups, {CpuSet::parse(affinity), 1, state == 'R' ? 1U : 0U});
  };
  if (process.thread_count == 1) {
    count(process.affinity, process.state);
    return groups;
  }
  for (const std::string& directory : thread_directories(pid)) {
    const std::string status = read_process_file(pid, directory + "/status").value_or("");
    const auto affinity = value_after(status, "Cpus_allowed_list:");
    if (affinity) count(*affinity, value_after(status, "State:").value_or("?").front());
  }
  return groups;
}

// On v1, Slurm puts processes into /slurm/uid_N/job_N/step_N. It never leaves one in /slurm or /slurm/uid_N.
bool is_above_jobs(const std::string& cpuset) {
  const std::vector<std::string_view> names = split(cpuset, "/");
  if (names.empty() || (names[0] != "slurm" && !names[0].starts_with("slurm_"))) return false;
  return names.size() == 1 || (names.size() == 2 && names[1].starts_with("uid_"));
}

class Observer {
 public:
  Observer(const JobSearch& search, const std::string& cgroup_root, std::span<const GresDevice> devices)
      : search_(search), roots_(read_mount_roots(cgroup_root)), values_(cgroup_root) {
    for (const auto& [pid, process] : search.processes) parents_.insert(process.parent);
    for (const auto& [job_name, job] : search.jobs) {
      for (const auto& [step_name, step] : job.steps) read_memberships(step);
    }
    std::set<std::string> groups;
    for (const auto& [pid, membership] : memberships_) groups.insert(membership.group(PINFOLD_DEVICES));
    const bool v1 = !memberships_.empty() && memberships_.begin()->second.v1();
    open_devices_ = probe_devices(cgroup_root, v1, groups, devices);
  }

  RunningStep examine_step(const std::string& name, const FoundStep& found) {
    RunningStep step{name, found.cgroup, found.has_stepd, {}, {}};
    for (const pid_t pid : found.pids) {
      const auto membership = memberships_.find(pid);
      if (membership == memberships_.end()) continue;
      const Process& process = search_.processes.at(pid);
      RunningProcess examined = examine_process(pid, process, membership->second);
      examined.is_task = name != "extern" && is_child_of_stepd(process);
      if (examined.is_task) read_labels(examined);
      // Once a process exits, v1 shows it in the root cgroup, and Slurm may remove its groups. Either would
      // look like a missing fence. So what was read counts only if the process is still alive afterwards.
      const auto stat = read_stat(pid, process.living_thread);
      if (!stat || stat->exiting || examined.threads.empty()) continue;
      if (step.memory.empty()) step.memory = values_.step_memory(membership->second);
      if (step.processes.empty()) step.reclaims_at_limit = values_.reclaims_at_limit(membership->second);
      step.processes.push_back(std::move(examined));
    }
    return step;
  }

 private:
  void read_memberships(const FoundStep& step) {
    for (const pid_t pid : step.pids) {
      const Process& process = search_.processes.at(pid);
      // Between its fork and its exec, a task may not be fenced yet.
      if (!process.has_execed && process.name == "slurmstepd" && is_child_of_stepd(process)) continue;
      const auto text = read_process_file(pid, process.living_thread + "/cgroup");
      if (text) memberships_.emplace(pid, Membership(*text, roots_));
    }
  }

  RunningProcess examine_process(pid_t pid, const Process& process, const Membership& membership) {
    RunningProcess examined{.pid = pid, .name = process.name, .user = process.user};
    examined.parent = process.parent;
    examined.has_children = parents_.contains(pid);
    examined.threads = thread_groups(pid, process);
    for (const ThreadGroup& group : examined.threads) examined.affinity |= group.cpus;
    examined.fence = {values_.cpus(membership), values_.memory_limit(membership), {}};
    const auto tried = open_devices_.find(membership.group(PINFOLD_DEVICES));
    if (tried != open_devices_.end()) examined.fence.devices = tried->second;
    const std::string& cpuset = membership.group(PINFOLD_CPUSET);
    if (membership.v1() && is_above_jobs(cpuset)) examined.moved_to_cpuset = cpuset;
    return examined;
  }

  static void read_labels(RunningProcess& task) {
    const std::string environment = read_process_file(task.pid, "environ").value_or("");
    task.rank = to_number<unsigned>(value_after(environment, "SLURM_PROCID=", '\0').value_or(""));
    if (const auto ranks = value_after(environment, "SLURM_GTIDS=", '\0'))
      task.tasks_on_node = split(*ranks, ",").size();
  }

  bool is_child_of_stepd(const Process& process) const {
    if (process.name == kFollowerName && !process.has_execed) return false;
    if (search_.partly_hidden) return !search_.processes.contains(process.parent);
    return search_.stepds.contains(process.parent);
  }

  const JobSearch& search_;
  const MountRoots roots_;
  CgroupValues values_;
  std::set<pid_t> parents_;
  std::map<pid_t, Membership> memberships_;
  std::map<std::string, Grants> open_devices_;  // by device cgroup
};

}  // namespace

void add_threads(std::vector<ThreadGroup>& groups, const ThreadGroup& more) {
  const auto same = std::ranges::find(groups, more.cpus, &ThreadGroup::cpus);
  ThreadGroup& group = same == groups.end() ? groups.emplace_back(ThreadGroup{more.cpus}) : *same;
  group.count += more.count;
  group.running += more.running;
}

std::vector<RunningJob> observe_jobs(const JobSearch& search, const std::string& cgroup_root,
                                     std::span<const GresDevice> devices) {
  Observer observer(search, cgroup_root, devices);
  std::vector<RunningJob> jobs;
  for (const auto& [job_name, found] : search.jobs) {
    RunningJob& job = jobs.emplace_back(RunningJob{found.id, found.cgroup, {}, found.first_stepd_start});
    for (const auto& [name, step] : found.steps) job.steps.push_back(observer.examine_step(name, step));
  }
  std::ranges::sort(jobs, {}, &RunningJob::id);
  return jobs;
}

}  // namespace pinfold
