#include "plugin/cores/node_store.h"

#include <unistd.h>

#include <algorithm>

#include "plugin/host/host.h"
#include "spool/core_file.h"
#include "system/job_cgroups.h"

namespace pinfold {
namespace {

// For the lock. slurmd's hooks keep all other launches waiting.
constexpr std::chrono::milliseconds kLockPatience{500};

std::string_view name_of_group(std::string_view directory) {
  return directory.substr(directory.rfind('/') + 1);
}

// Nothing where the name has no id, as from 26.05.
std::uint32_t id_of_job_group(std::string_view directory) {
  const std::string_view name = name_of_group(directory);
  return name.starts_with("job_") ? to_number<std::uint32_t>(name.substr(4)).value_or(0) : 0;
}

std::string lacks_cpuset(std::string_view job) {
  return message("{} runs without a cpuset, so its cores look free", name_of_group(job));
}

// "1 JOB PAIRS GRANTS PID TIME". Later releases may add words, and must keep these.
constexpr std::string_view kRecordFormat = "1 ";

struct CoreRecord {
  CoreClaim claim;
  pid_t stepd;
  std::chrono::seconds written;
};

std::optional<CoreRecord> parse_record(std::string_view text) try {
  if (!text.starts_with(kRecordFormat)) return std::nullopt;
  const std::vector<std::string_view> words = split(text.substr(kRecordFormat.size()), " ");
  return CoreRecord{parse_claim(words), to_number<pid_t>(words.at(3)).value(),
                    std::chrono::seconds(to_number<long>(words.at(4)).value())};
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace

// A step on the identity is also known by its cpuset, as one of task/cgroup is.
void NodeCoreStore::record(const CoreClaim& claim) try {
  write_cgroup_record(own_.step,
                      formatted("{}{} {} {}", kRecordFormat, claim_text(claim), getpid(), now().count()));
} catch (const Error&) {
  if (!is_identity(claim.pairs)) throw;
}

std::vector<std::string> NodeCoreStore::job_groups(const char* v1_controller) const {
  std::vector<std::string> jobs;
  for (const std::string& parent :
       tree_.v1 ? v1_user_groups(tree_.mount, v1_controller, spool_.node) : tree_.scopes) {
    std::ranges::move(child_groups(parent), std::back_inserter(jobs));
  }
  return jobs;
}

// A step writes its record, then its cpusets, and then has tasks. They are read in the opposite order, so
// that a step that is starting never seems to be one without a record.
std::optional<CoreHolder> NodeCoreStore::read_holder(const std::string& job, const std::string& step,
                                                     CoreCensus& census) const {
  const std::string tasks = tree_.v1 ? step : step + "/user";
  CoreHolder holder{{id_of_job_group(job)}, has_processes(tasks), job == own_.job};
  // From 25.11 an extern step has no process but its slurmstepd.
  if (!holder.running && !tree_.v1 && !read_cgroup_record(step)) {
    holder.running = has_processes(step) && !cpuset_of(tasks).empty();
  }
  const CpuSet job_cpus = holder.running ? cpuset_of(job) : CpuSet();

  if (const auto record = parse_record(read_cgroup_record(step).value_or(""))) {
    static_cast<CoreClaim&>(holder) = record->claim;
    if (holder.pairs.empty()) return std::nullopt;
    if (!job_cpus.within(machine_.cpus_of(real_cores(holder.pairs)))) {
      census.doubt = message("job {} has other CPUs than those of its cores", holder.job_id);
      holder.running = false;
      if (!has_lived_since(record->stepd, record->written)) return std::nullopt;
    }
    if (!holder.running && !has_lived_since(record->stepd, record->written) && !has_processes(tasks))
      return std::nullopt;
  } else {
    if (holder.running && job_cpus.empty() && has_processes(tasks)) census.doubt = lacks_cpuset(job);
    if (job_cpus.empty()) return std::nullopt;
    holder.pairs = identity_pairs(machine_.cores_of(job_cpus));
    // The record goes with the cgroup, so this may be a moved step that has just ended.
    if (!has_processes(step)) return std::nullopt;
  }
  holder.cgroup = job;
  return holder;
}

// A job's last step may end just as the next begins, so one that seems to have none is listed again.
void NodeCoreStore::count_job(const std::string& job, CoreCensus& census) const {
  const std::size_t before = census.holders.size();
  for (std::vector<std::string> seen; census.holders.size() == before;) {
    std::vector<std::string> steps = child_groups(job);
    if (steps == seen) return;
    for (const std::string& step : steps) {
      if (step == own_.step || !name_of_group(step).starts_with("step_")) continue;
      if (auto holder = read_holder(job, step, census)) census.holders.push_back(std::move(*holder));
    }
    seen = std::move(steps);
  }
}

// On v1 such a job shows only under other controllers. slurmstepd stays in some of those after it has left
// the cpuset, so the freezer is asked where there is one.
void NodeCoreStore::find_jobs_without_v1_cpuset(CoreCensus& census) const {
  for (const char* controller : {"freezer", "memory", "devices"}) {
    const std::vector<std::string> jobs = job_groups(controller);
    for (const std::string& job : jobs) {
      const auto is_this_job = [&](const CoreHolder& each) {
        return name_of_group(each.cgroup) == name_of_group(job);
      };
      if (std::ranges::any_of(census.holders, is_this_job)) continue;
      const std::size_t below = tree_.mount.size() + 1 + std::string_view(controller).size();
      const auto runs = [&] { return std::ranges::any_of(child_groups(job), has_processes); };
      if (runs() && !has_processes(tree_.mount + "/cpuset" + job.substr(below)) && runs())
        census.doubt = lacks_cpuset(job);
    }
    if (!jobs.empty()) return;
  }
}

CoreCensus NodeCoreStore::census(bool siblings_only) {
  CoreCensus census;
  std::vector<std::string> jobs{own_.job};
  if (!siblings_only) jobs = job_groups("cpuset");
  for (const std::string& job : jobs) count_job(job, census);
  if (tree_.v1 && !siblings_only) find_jobs_without_v1_cpuset(census);
  return census;
}

// Only the records on the cgroups have to be right, so trouble with the spool stops nothing.
bool NodeCoreStore::or_warn(const std::function<void()>& work) const {
  return guarded(work, [&](const std::exception& error) {
    log(host_, PINFOLD_WARNING, message("the map of cores stays as it is: {}", error.what()));
  });
}

void NodeCoreStore::remove_mark() { remove_identity_mark(spool_); }
bool NodeCoreStore::has_mark() { return has_identity_mark(spool_); }

void NodeCoreStore::draft_mark() {
  or_warn([&] { draft_identity_mark(spool_); });
}

void NodeCoreStore::place_mark() {
  or_warn([&] { place_identity_mark(spool_); });
}

void NodeCoreStore::locked(const std::function<void(bool)>& work) {
  std::unique_ptr<File> lock;
  waited_in_vain_ = waited_in_vain_ || !or_warn([&] { lock = lock_ledger(spool_, kLockPatience); });
  work(lock != nullptr);
}

std::optional<CoreLedger> NodeCoreStore::load() {
  std::optional<CoreLedger> ledger = read_ledger(spool_);
  if (ledger && ledger->map.size() != machine_.geometry().cores()) return std::nullopt;
  return ledger;
}

void NodeCoreStore::save(const CoreLedger& ledger) {
  or_warn([&] { write_ledger(spool_, ledger); });
}

std::chrono::seconds NodeCoreStore::now() { return time_since_boot(); }

// Two steps that gave way to each other must not try again together.
void NodeCoreStore::pause() { usleep(50'000 + static_cast<unsigned>(getpid()) % 16 * 10'000); }

}  // namespace pinfold
