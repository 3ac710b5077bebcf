#include "record/cgroup_usage.h"

#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "system/root.h"

namespace pinfold {
namespace {

using Count = std::optional<std::uint64_t>;

// Without a limit, v1 shows a number near 2^63.
constexpr std::uint64_t kNoV1Limit = std::uint64_t{1} << 62;

// The number that follows `key` in the file. Without a key, the file's only number.
Count read_count(const std::string& path, std::string_view key = "") {
  // An exception for a missing file would cost as much as all the rest of a record.
  if (access(path.c_str(), R_OK) != 0) return std::nullopt;
  const std::string text = read_if_possible(path).value_or("");
  const std::vector<std::string_view> fields = split(text, " =\n");
  auto field = fields.begin();
  if (!key.empty()) {
    field = std::ranges::find(fields, key);
    if (field != fields.end()) ++field;
  }
  return field == fields.end() ? std::nullopt : to_number<std::uint64_t>(*field);
}

std::optional<double> to_seconds(Count count, double in_a_second) {
  return count ? std::optional(static_cast<double>(*count) / in_a_second) : std::nullopt;
}

// v1 counts a kill only in the victim's own cgroup, so the groups below are added. `levels` limits the depth,
// since a user who owns the step's group could nest groups without end.
Count v1_kills(const std::string& directory, unsigned levels) {
  Count kills = read_count(directory + "/memory.oom_control", "oom_kill");
  if (!kills || levels == 0) return kills;
  for (const std::string& child : list_directory(directory, Entries::directories))
    *kills += v1_kills(formatted("{}/{}", directory, child), levels - 1).value_or(0);
  return kills;
}

}  // namespace

// On v2, slurmstepd is in JOB/step_N/slurm. On v1 it is in the step's own group, under each controller that
// the config turns on.
CgroupUsage::CgroupUsage(const Membership& stepd) : v1_(stepd.v1()) {
  for (const pinfold_controller controller : {PINFOLD_MEMORY, PINFOLD_CPUSET, PINFOLD_DEVICES}) {
    const std::string& group = stepd.group(controller);
    const std::size_t step = group.rfind("/step_");
    if (step == std::string::npos) continue;
    job_ = group.substr(0, step);
    step_ = group.substr(0, group.find('/', step + 1)) + (v1_ ? "" : "/user");
    return;
  }
}

std::string CgroupUsage::directory(const char* v1_controller, const std::string& group) const {
  return rooted(formatted("/sys/fs/cgroup/{}{}", v1_ ? v1_controller : ".", group));
}

Count CgroupUsage::limit_of(const std::string& group) const {
  const Count limit =
      read_count(directory("memory", group) + (v1_ ? "/memory.limit_in_bytes" : "/memory.max"));
  return limit < kNoV1Limit ? limit : std::nullopt;
}

Count CgroupUsage::shared_memory_of(const std::string& group) const {
  return read_count(directory("memory", group) + "/memory.stat", v1_ ? "total_shmem" : "shmem");
}

Count CgroupUsage::kills_in(const std::string& group) const {
  if (v1_) return v1_kills(directory("memory", group), 2);
  return read_count(directory("memory", group) + "/memory.events", "oom_kill");
}

// On v1 this is also true if reaching the limit only made the kernel reclaim memory.
bool CgroupUsage::reached_limit(const std::string& group) const {
  const std::string files = directory("memory", group) + "/memory.";
  if (v1_) return read_count(files + "failcnt") > 0U || read_count(files + "memsw.failcnt") > 0U;
  const Count own = read_count(files + "events.local", "oom");  // from Linux 5.2
  return (own ? own : read_count(files + "events", "oom")) > 0U;
}

Usage CgroupUsage::usage_of(const std::string& group) const {
  if (group.empty()) return {};
  Usage usage{.memory_limit = limit_of(group),
              .shared_memory = shared_memory_of(group),
              .oom_kills = kills_in(group)};
  const std::string memory = directory("memory", group);
  const std::string cpu = directory("cpuacct", group);
  if (v1_) {
    usage.memory_peak = read_count(memory + "/memory.max_usage_in_bytes");
    usage.cpu_seconds = to_seconds(read_count(cpu + "/cpuacct.usage"), 1e9);
  } else {
    usage.memory_peak = read_count(memory + "/memory.peak");
    usage.cpu_seconds = to_seconds(read_count(cpu + "/cpu.stat", "usage_usec"), 1e6);
    usage.waiting_seconds = to_seconds(read_count(cpu + "/cpu.pressure", "total"), 1e6);
  }
  return usage;
}

Usage CgroupUsage::of_step() const {
  Usage usage = usage_of(step_);
  if (!usage.memory_limit && !job_.empty()) usage.memory_limit = limit_of(job_);
  return usage;
}

// The step's limit is blamed only if it is below the job's. Otherwise no option of srun would give the step
// more.
std::optional<OutOfMemory> CgroupUsage::out_of_memory() const {
  const std::uint64_t kills = step_.empty() ? 0 : kills_in(step_).value_or(0);
  if (kills == 0) return std::nullopt;
  OutOfMemory oom{OutOfMemory::Of::node, kills, limit_of(job_), shared_memory_of(job_)};
  const bool step_was_full = reached_limit(step_);
  const Count steps_limit = limit_of(step_);
  if (step_was_full && steps_limit && steps_limit < oom.limit.value_or(UINT64_MAX)) {
    oom.of = OutOfMemory::Of::step;
    oom.limit = steps_limit;
  } else if (step_was_full || reached_limit(job_)) {
    oom.of = OutOfMemory::Of::job;
  }
  return oom;
}

}  // namespace pinfold
