// A step's processes are those in its cgroups and those below its slurmstepd, wherever they are.
#include "command/live/running.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/files.h"
#include "command/live/facts.h"
#include "command/live/processes.h"
#include "system/membership.h"

namespace pinfold {
namespace {

std::optional<std::string> control_value(const std::string& path) {
  try {
    return std::string(trim(read_file(path)));
  } catch (const Error&) {
    return std::nullopt;  // no such controller here, or the job has just ended
  }
}

std::vector<std::string> subgroups(const std::string& directory) {
  std::vector<std::string> names = list_directory(directory);
  std::erase_if(names, [&](const std::string& name) {
    std::error_code error;
    return !std::filesystem::is_directory(directory + "/" + name, error);
  });
  return names;
}

void collect_pids(const std::string& directory, std::set<pid_t>& pids) {
  const std::string listed = control_value(directory + "/cgroup.procs").value_or("");
  for (const std::string_view pid : split(listed, "\n")) pids.insert(to_number<pid_t>(pid).value_or(0));
  for (const std::string& name : subgroups(directory)) {
    collect_pids(formatted("{}/{}", directory, name), pids);
  }
}

// The directories of this node's jobs: one each on v2, one for each controller on v1.
std::vector<std::string> job_directories(const std::string& root, const std::string& node) {
  std::vector<std::string> parents;
  for (const std::string& slice : subgroups(root)) {
    if (!slice.ends_with(".slice")) continue;
    for (const std::string& scope : {node + "_slurmstepd.scope", std::string("slurmstepd.scope")}) {
      parents.push_back(formatted("{}/{}/{}", root, slice, scope));
    }
  }
  for (const char* controller : {"freezer", "cpuset", "memory", "devices"}) {
    for (const std::string& top :
         {formatted("{}/{}/slurm_{}", root, controller, node), formatted("{}/{}/slurm", root, controller)}) {
      for (const std::string& user : subgroups(top)) parents.push_back(formatted("{}/{}", top, user));
    }
  }
  std::vector<std::string> jobs;
  for (const std::string& parent : parents) {
    for (const std::string& name : subgroups(parent)) {
      if (name != "system") jobs.push_back(formatted("{}/{}", parent, name));
    }
  }
  return jobs;
}

struct StepName {
  std::uint32_t job;
  std::string step;
};

// "slurmstepd: [12.batch]"
std::optional<StepName> step_of_stepd(pid_t pid, const Process& process) {
  if (!process.name.starts_with("slurmstepd") || !process.of_root) return std::nullopt;
  const std::string title = read_process_file(pid, "cmdline").value_or("");
  const auto parts = split(title, "[.+] ");
  const auto job = title.starts_with("slurmstepd: [") && parts.size() >= 3
                       ? to_number<std::uint32_t>(parts[1])
                       : std::nullopt;
  if (!job) return std::nullopt;
  const std::size_t dot = title.find('.');
  return StepName{*job, title.substr(dot + 1, title.find_first_of("] ", dot) - dot - 1)};
}

class Observer {
 public:
  Observer(const Site& site, std::span<const GresDevice> devices)
      : node_(site.node), root_(cgroup_root(site)), devices_(devices) {}

  std::vector<RunningJob> run() {
    for (const std::string& directory : job_directories(root_, node_)) add_directory(directory);
    processes_ = list_processes();
    for (const auto& [pid, process] : processes_) children_[process.parent].push_back(pid);
    for (const auto& [pid, process] : processes_) {
      if (const auto name = step_of_stepd(pid, process); name && !stepds_.contains(process.parent)) {
        add_stepd(pid, *name);
      }
    }
    std::vector<RunningJob> jobs;
    for (auto& [name, found] : jobs_) {
      RunningJob& job = jobs.emplace_back(RunningJob{found.id, found.cgroup, {}});
      for (auto& [step_name, step] : found.steps) {
        job.steps.push_back({step_name, step.cgroup, step.has_stepd, examine(step.pids)});
      }
    }
    std::ranges::sort(jobs, {}, &RunningJob::id);
    return jobs;
  }

 private:
  struct FoundStep {
    std::string cgroup;
    bool has_stepd = false;
    std::set<pid_t> pids;
  };
  struct FoundJob {
    std::optional<std::uint32_t> id;
    std::string cgroup;
    std::map<std::string, FoundStep> steps;
  };

  void add_directory(const std::string& directory) {
    const std::string name = std::filesystem::path(directory).filename();
    FoundJob& job = jobs_[name];
    job.cgroup = directory;
    if (name.starts_with("job_")) job.id = to_number<std::uint32_t>(std::string_view(name).substr(4));
    for (const std::string& step : subgroups(directory)) {
      if (!step.starts_with("step_")) continue;
      FoundStep& found = job.steps[step.substr(5)];
      found.cgroup = formatted("{}/{}", directory, step);
      collect_pids(found.cgroup, found.pids);
    }
  }

  // From 26.05 a job's cgroup need not bear its id, so it is known by the slurmstepd inside.
  void add_stepd(pid_t pid, const StepName& name) {
    stepds_.insert(pid);
    const std::string groups = read_process_file(pid, "cgroup").value_or("");
    const auto of_other_node = [&](std::string_view part) {
      return (part.starts_with("slurm_") && part.substr(6) != node_) ||
             (part.ends_with("_slurmstepd.scope") && part != node_ + "_slurmstepd.scope");
    };
    const auto parts = split(groups, "/\n");
    if (std::ranges::any_of(parts, of_other_node)) return;
    const auto known =
        std::ranges::find_if(parts, [&](std::string_view part) { return jobs_.contains(std::string(part)); });
    FoundJob& job = jobs_[known == parts.end() ? formatted("job_{}", name.job) : std::string(*known)];
    job.id = name.job;
    FoundStep& step = job.steps[name.step];
    step.has_stepd = true;
    for (std::vector<pid_t> waiting{pid}; !waiting.empty();) {
      const pid_t parent = waiting.back();
      waiting.pop_back();
      for (const pid_t child : children_[parent]) {
        step.pids.insert(child);
        waiting.push_back(child);
      }
    }
  }

  std::vector<RunningProcess> examine(const std::set<pid_t>& pids) {
    std::vector<RunningProcess> examined;
    for (const pid_t pid : pids) {
      const auto process = processes_.find(pid);
      if (process == processes_.end() || stepds_.contains(pid) || is_unstarted_task(pid, process->second)) {
        continue;
      }
      const auto affinity = value_after(read_process_file(pid, "status").value_or(""), "Cpus_allowed_list:");
      const auto groups = read_process_file(pid, "cgroup");
      if (!affinity || !groups) continue;
      const auto rank =
          stepds_.contains(process->second.parent)
              ? value_after(read_process_file(pid, "environ").value_or(""), "SLURM_PROCID=", '\0')
              : std::nullopt;
      if (!fences_.contains(*groups)) fences_[*groups] = fence_of(Membership(*groups));
      examined.push_back(
          {pid, to_number<unsigned>(rank.value_or("")), CpuSet::parse(*affinity), fences_[*groups]});
    }
    return examined;
  }

  // Between its fork and its exec, a task is still slurmstepd and may not be fenced yet.
  bool is_unstarted_task(pid_t pid, const Process& process) const {
    std::error_code error;
    const auto program = [&](pid_t of) {
      return std::filesystem::read_symlink(formatted("/proc/{}/exe", of), error);
    };
    return stepds_.contains(process.parent) && process.name.starts_with("slurmstepd") &&
           program(pid) == program(process.parent);
  }

  // The values of a control file in a group and in all groups above it, nearest first.
  std::vector<std::string> values_upwards(const Membership& place, pinfold_controller controller,
                                          const char* file) const {
    const std::string mount = place.v1() ? root_ + "/" + controller_name(controller) : root_;
    std::vector<std::string> values;
    for (std::string group = place.group(controller);; group = parent_of(group)) {
      if (auto value = control_value(formatted("{}{}/{}", mount, group, file))) {
        values.push_back(std::move(*value));
      }
      if (group.empty()) return values;
    }
  }

  Enforced fence_of(const Membership& place) const {
    Enforced fence;
    const auto cpusets =
        values_upwards(place, PINFOLD_CPUSET, place.v1() ? "cpuset.effective_cpus" : "cpuset.cpus.effective");
    if (!cpusets.empty()) fence.cpus = CpuSet::parse(cpusets.front());
    constexpr std::uint64_t kV1Unlimited = std::uint64_t{1} << 62U;
    for (const std::string& text :
         values_upwards(place, PINFOLD_MEMORY, place.v1() ? "memory.limit_in_bytes" : "memory.max")) {
      const std::uint64_t limit = to_number<std::uint64_t>(text).value_or(kNoLimit);
      fence.memory = std::min(fence.memory.value_or(kNoLimit), limit >= kV1Unlimited ? kNoLimit : limit);
    }
    fence.devices = probe_devices(root_, place.group(PINFOLD_DEVICES), place.v1(), devices_);
    return fence;
  }

  std::string node_;
  std::string root_;
  std::span<const GresDevice> devices_;
  std::map<std::string, FoundJob> jobs_;  // by the name of their cgroup
  std::map<pid_t, Process> processes_;
  std::map<pid_t, std::vector<pid_t>> children_;
  std::set<pid_t> stepds_;
  std::map<std::string, Enforced> fences_;  // by the text of /proc/PID/cgroup
};

}  // namespace

std::vector<RunningJob> observe_jobs(const Site& site, std::span<const GresDevice> devices) {
  return Observer(site, devices).run();
}

}  // namespace pinfold
