#include "command/jobs/job_search.h"

#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "system/job_cgroups.h"

namespace pinfold {
namespace {

std::vector<std::string> subgroups(const std::string& path) {
  return list_directory(path, Entries::directories);
}

void collect_pids(const std::string& directory, std::set<pid_t>& pids) {
  const auto listed = read_if_possible(directory + "/cgroup.procs");
  if (!listed) return;  // the step has just ended
  for (const std::string_view pid : split(*listed, "\n")) pids.insert(to_number<pid_t>(pid).value_or(0));
  for (const std::string& name : subgroups(directory))
    collect_pids(formatted("{}/{}", directory, name), pids);
}

// On v1, Slurm's own proctrack/cgroup now and then leaves a job's freezer group on a healthy node.
bool is_empty_freezer_group(const std::string& root, const std::string& directory) {
  if (!directory.starts_with(root + "/freezer/") || !subgroups(directory).empty()) return false;
  return trim(read_if_possible(directory + "/cgroup.procs").value_or("")).empty();
}

// The directories of this node's jobs: one each on v2, one for each controller on v1.
std::vector<std::string> job_directories(const std::string& root, const std::string& node) {
  std::vector<std::string> parents = stepd_scopes(root, "", node);
  for (const char* controller : {"freezer", "cpuset", "memory", "devices"}) {
    std::ranges::move(v1_user_groups(root, controller, node), std::back_inserter(parents));
  }
  std::vector<std::string> jobs;
  for (const std::string& parent : parents) {
    for (const std::string& name : subgroups(parent)) {
      const std::string job = formatted("{}/{}", parent, name);
      if (name != "system" && !is_empty_freezer_group(root, job)) jobs.push_back(job);
    }
  }
  return jobs;
}

struct StepName {
  std::uint32_t job;
  std::string step;
};

// From a title such as "slurmstepd: [12.batch]" or "slurmstepd: [12.extern stepmgr]".
std::optional<StepName> step_in_title(pid_t pid) {
  constexpr std::string_view kStart = "slurmstepd: [";
  const std::string title = read_process_file(pid, "cmdline").value_or("");
  if (!title.starts_with(kStart)) return std::nullopt;
  const std::string_view rest = std::string_view(title).substr(kStart.size());
  const std::vector<std::string_view> parts = split(rest.substr(0, rest.find_first_of("] ")), ".");
  if (parts.size() != 2) return std::nullopt;
  const auto job = to_number<std::uint32_t>(parts[0]);
  if (!job) return std::nullopt;
  return StepName{*job, std::string(parts[1])};
}

class Searcher {
 public:
  explicit Searcher(const std::string& node) : node_(node) {}

  JobSearch run(const std::string& cgroup_root) {
    for (const std::string& directory : job_directories(cgroup_root, node_)) add_job_directory(directory);
    found_.processes = list_processes();
    found_.partly_hidden = !found_.processes.contains(1);
    for (const auto& [pid, process] : found_.processes) children_[process.parent].push_back(pid);
    for (const auto& [pid, process] : found_.processes) {
      if (process.is_daemon("slurmstepd") && !is_fork_of_stepd(process)) add_stepd(pid);
    }
    for (auto& [job_name, job] : found_.jobs) {
      for (auto& [step_name, step] : job.steps) finish(step);
    }
    return std::move(found_);
  }

 private:
  void add_job_directory(const std::string& directory) {
    const std::string name(file_name_of(directory));
    FoundJob& job = found_.jobs[name];
    job.cgroup = directory;
    if (name.starts_with("job_")) job.id = to_number<std::uint32_t>(name.substr(4));
    for (const std::string& child : subgroups(directory)) {
      if (!child.starts_with("step_")) continue;
      FoundStep& step = job.steps[child.substr(5)];
      step.cgroup = formatted("{}/{}", directory, child);
      collect_pids(step.cgroup, step.pids);
    }
  }

  // A task keeps the name and the title of its slurmstepd until its exec.
  bool is_fork_of_stepd(const Process& process) const {
    const auto parent = found_.processes.find(process.parent);
    return parent != found_.processes.end() && parent->second.is_daemon("slurmstepd") &&
           step_in_title(process.parent);
  }

  // Several slurmd can share a machine.
  bool names_other_node(std::string_view group) const {
    if (group.starts_with("slurm_")) return group != "slurm_" + node_;
    return group.ends_with("_slurmstepd.scope") && group != node_ + "_slurmstepd.scope";
  }

  // From 26.05, a job's cgroup need not be named after its id. So the job is recognised by the slurmstepd
  // inside.
  void add_stepd(pid_t pid) {
    found_.stepds.insert(pid);
    const auto name = step_in_title(pid);
    if (!name) return;
    std::string job_cgroup = formatted("job_{}", name->job);
    const std::string membership = read_process_file(pid, "cgroup").value_or("");
    for (const std::string_view group : split(membership, "/\n")) {
      if (names_other_node(group)) return;
      if (found_.jobs.contains(std::string(group))) job_cgroup = group;
    }
    FoundJob& job = found_.jobs[job_cgroup];
    job.id = name->job;
    job.first_stepd_start = std::min(job.first_stepd_start, found_.processes.at(pid).start_ticks);
    FoundStep& step = job.steps[name->step];
    step.has_stepd = true;
    for (std::vector<pid_t> waiting{pid}; !waiting.empty();) {
      const std::vector<pid_t> children = std::move(children_[waiting.back()]);
      waiting.pop_back();
      step.pids.insert(children.begin(), children.end());
      waiting.insert(waiting.end(), children.begin(), children.end());
    }
  }

  void finish(FoundStep& step) const {
    const auto is_known_stepd = [&](pid_t pid) { return found_.stepds.contains(pid); };
    if (found_.partly_hidden || std::ranges::any_of(step.pids, is_known_stepd)) step.has_stepd = true;
    std::erase_if(step.pids, [&](pid_t pid) {
      const auto process = found_.processes.find(pid);
      if (process == found_.processes.end() || is_known_stepd(pid)) return true;
      if (pid == getpid()) return true;  // a user may run audit as a step of their job
      return process->second.user == 0 && process->second.name == kProbeName;  // of another audit
    });
  }

  const std::string& node_;
  JobSearch found_;
  std::map<pid_t, std::vector<pid_t>> children_;
};

bool lacks_stepd(const FoundJob& job) {
  return job.steps.empty() ||
         std::ranges::any_of(job.steps, [](const auto& step) { return !step.second.has_stepd; });
}

// Keeps a step that lacks its slurmstepd only if it also lacked one `before`. Returns false if nothing of the
// job is left to report.
bool keep_what_lasted(FoundJob& job, const FoundJob* before) {
  if (job.steps.empty()) return before != nullptr && before->steps.empty();
  std::erase_if(job.steps, [&](const auto& entry) {
    const auto& [name, step] = entry;
    if (step.has_stepd) return false;
    return before == nullptr || !before->steps.contains(name) || before->steps.at(name).has_stepd;
  });
  return !job.steps.empty();
}

}  // namespace

JobSearch search_jobs(const std::string& cgroup_root, const std::string& node) {
  JobSearch first = Searcher(node).run(cgroup_root);
  if (std::ranges::none_of(first.jobs, [](const auto& job) { return lacks_stepd(job.second); })) return first;
  sleep(1);
  JobSearch second = Searcher(node).run(cgroup_root);
  for (auto job = second.jobs.begin(); job != second.jobs.end();) {
    const auto earlier = first.jobs.find(job->first);
    const FoundJob* before = earlier == first.jobs.end() ? nullptr : &earlier->second;
    job = keep_what_lasted(job->second, before) ? std::next(job) : second.jobs.erase(job);
  }
  return second;
}

}  // namespace pinfold
