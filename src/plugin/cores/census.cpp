#include "plugin/cores/census.h"

#include <algorithm>

#include "system/job_cgroups.h"

namespace pinfold {
namespace {

// "1 JOB PAIRS GRANTS PID TIME". A later release may add fields, but must keep these.
constexpr std::string_view kRecordFormat = "1 ";

std::optional<CoreRecord> read_record(const std::string& group) {
  const std::string text = read_cgroup_record(group).value_or("");
  if (!text.starts_with(kRecordFormat)) return std::nullopt;
  const std::vector<std::string_view> fields =
      split(std::string_view(text).substr(kRecordFormat.size()), " ");
  try {
    return CoreRecord{parse_job_cores(fields), to_number<pid_t>(fields.at(3)).value(),
                      std::chrono::seconds(to_number<long>(fields.at(4)).value())};
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::string_view name_of_group(std::string_view directory) {
  return directory.substr(directory.rfind('/') + 1);
}

// 0 where the name has no id, as from 26.05.
std::uint32_t id_of_job_group(std::string_view directory) {
  const std::string_view name = name_of_group(directory);
  return name.starts_with("job_") ? to_number<std::uint32_t>(name.substr(4)).value_or(0) : 0;
}

std::string lacks_cpuset(std::string_view job) {
  return message("{} runs without a cpuset, so its cores look free", name_of_group(job));
}

class CensusTaker {
 public:
  CensusTaker(const Machine& machine, const JobTree& tree, const std::string& own_step)
      : machine_(machine), tree_(tree), own_step_(own_step) {}

  std::vector<std::string> job_groups(const char* v1_controller) const {
    std::vector<std::string> jobs;
    for (const std::string& parent :
         tree_.v1 ? v1_user_groups(tree_.mount, v1_controller, tree_.node) : tree_.scopes) {
      std::ranges::move(child_groups(parent), std::back_inserter(jobs));
    }
    return jobs;
  }

  // A job's last step may end just as the next begins, so one that seems to have none is listed again.
  void count_job(const std::string& job) {
    const std::size_t before = census.steps.size();
    for (std::vector<std::string> seen; census.steps.size() == before;) {
      std::vector<std::string> steps = child_groups(job);
      if (steps == seen) return;
      for (const std::string& step : steps) {
        const bool is_other_step = step != own_step_ && name_of_group(step).starts_with("step_");
        if (is_other_step && !repeats_running_step(job, step)) count_step(job, step);
      }
      seen = std::move(steps);
    }
  }

  // On v1 a job without a cpuset shows only under other controllers. The freezer is the best one to ask,
  // since slurmstepd may stay in the others after it has left the cpuset.
  void find_jobs_without_v1_cpuset() {
    for (const char* controller : {"freezer", "memory", "devices"}) {
      const std::vector<std::string> jobs = job_groups(controller);
      for (const std::string& job : jobs) {
        const auto is_this_job = [&](const JobCores& each) {
          return name_of_group(each.cgroup) == name_of_group(job);
        };
        if (std::ranges::any_of(census.steps, is_this_job)) continue;
        const std::size_t below = tree_.mount.size() + 1 + std::string_view(controller).size();
        const auto runs = [&] { return std::ranges::any_of(child_groups(job), has_processes); };
        if (runs() && !has_processes(tree_.mount + "/cpuset" + job.substr(below)) && runs())
          census.doubt = lacks_cpuset(job);
      }
      if (!jobs.empty()) return;
    }
  }

  CoreCensus census;

 private:
  std::string tasks_of(const std::string& step) const { return tree_.v1 ? step : step + "/user"; }

  // From 25.11 an extern step has no process but its slurmstepd, which on v2 is beside the tasks' cgroup.
  bool has_started(const std::string& step) const {
    if (has_processes(tasks_of(step))) return true;
    return !tree_.v1 && !cpuset_of(tasks_of(step)).empty() && has_processes(step);
  }

  // On v1 slurmstepd can enter the step's cpuset only after it has written it.
  bool is_starting(const std::string& step, const CoreRecord& record) const {
    return (tree_.v1 && has_lived_since(record.stepd, record.written)) || has_processes(step);
  }

  bool explains(const JobCores& held, const CpuSet& job_cpus) const {
    return job_cpus.within(machine_.cpus_of(real_cores(held.pairs)));
  }

  // The steps of a job nearly always agree, and a record is quicker to read than all the rest.
  bool repeats_running_step(const std::string& job, const std::string& step) const {
    if (census.running.empty() || census.running.back().cgroup != job) return false;
    const std::optional<CoreRecord> record = read_record(step);
    return record && record->held.pairs == census.running.back().pairs;
  }

  // A step writes its record, then its cpusets, and then has tasks. They are read in the opposite order, so
  // that a step that is starting never seems to be one without a record.
  void count_step(const std::string& job, const std::string& step) {
    const bool started = has_started(step);
    const CpuSet job_cpus = started ? cpuset_of(job) : CpuSet();
    std::optional<CoreRecord> record = read_record(step);
    if (!record) {
      if (started) count_step_without_record(job, step, job_cpus);
      return;
    }
    JobCores& held = record->held;
    if (held.pairs.empty() || (!started && !is_starting(step, *record))) return;
    const bool is_explained = explains(held, job_cpus);
    if (!is_explained) census.doubt = message("job {} has other CPUs than those of its cores", held.job_id);
    add(job, std::move(held), started && is_explained);
  }

  // Such a step is inside its job's namespaces, or else task/cgroup started it.
  void count_step_without_record(const std::string& job, const std::string& step, const CpuSet& job_cpus) {
    const std::optional<CoreRecord> of_job = read_record(job);
    // A record goes with its cgroup, so this may be a moved step that has just ended.
    if (!has_processes(step)) return;
    if (job_cpus.empty()) {
      census.doubt = lacks_cpuset(job);
    } else if (of_job && explains(of_job->held, job_cpus)) {
      add(job, of_job->held, true);
    } else {
      add(job, {id_of_job_group(job), identity_pairs(machine_.cores_of(job_cpus))}, true);
    }
  }

  void add(const std::string& job, JobCores held, bool runs) {
    held.cgroup = job;
    if (runs) census.running.push_back(held);
    census.steps.push_back(std::move(held));
  }

  const Machine& machine_;
  const JobTree& tree_;
  const std::string& own_step_;
};

}  // namespace

std::string record_text(const CoreRecord& record) {
  return formatted("{}{} {} {}", kRecordFormat, job_cores_text(record.held), record.stepd,
                   record.written.count());
}

CoreCensus take_census(const Machine& machine, const JobTree& tree, const std::string& own_step) {
  CensusTaker taker(machine, tree, own_step);
  for (const std::string& job : taker.job_groups("cpuset")) taker.count_job(job);
  if (tree.v1) taker.find_jobs_without_v1_cpuset();
  return std::move(taker.census);
}

CoreCensus take_census_of_job(const Machine& machine, const JobTree& tree, const std::string& job,
                              const std::string& own_step) {
  CensusTaker taker(machine, tree, own_step);
  taker.count_job(job);
  return std::move(taker.census);
}

}  // namespace pinfold
