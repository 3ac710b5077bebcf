#include "command/monitor/config_changes.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <filesystem>

#include "base/files.h"
#include "command/slurmconf/essence.h"
#include "spool/notes.h"

namespace pinfold {
namespace {

using Moment = std::chrono::nanoseconds;  // since 1970

constexpr const char* kLoadedTopic = "loaded";
constexpr const char* kFencesKey = "fences";

Moment moment_of(const timespec& time) { return std::chrono::seconds(time.tv_sec) + Moment(time.tv_nsec); }

Moment now_by(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return moment_of(time);
}

// Uses ctime, since `cp -p` and rsync keep an old mtime. A symbolic link's own ctime counts too, as it may
// have been pointed at another file.
Moment last_change_of(const std::string& path) {
  struct stat file {};
  struct stat link {};
  if (stat(path.c_str(), &file) != 0 || lstat(path.c_str(), &link) != 0) return {};
  return std::max(moment_of(file.st_ctim), moment_of(link.st_ctim));
}

Moment start_of(const RunningSlurmd& slurmd) {
  const Moment tick = Moment(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK);
  const Moment boot = now_by(CLOCK_REALTIME) - now_by(CLOCK_BOOTTIME);
  return boot + tick * static_cast<std::int64_t>(slurmd.start_ticks + 1);
}

// `slurmd -D` reconfigures by executing itself again in the same process, and then writes this file anew.
Moment time_of_pid_file(const ConfiguredNode& configured, const RunningSlurmd& slurmd) {
  const std::string path = configured.pid_file();
  const bool is_its_own = trim(read_if_possible(path).value_or("")) == std::to_string(slurmd.pid);
  return is_its_own ? last_change_of(path) : Moment{};
}

// A configless slurmd writes its config files itself, and reads them at once.
bool is_slurmds_own_copy(const std::string& slurm_conf) {
  std::error_code ignored;
  return std::filesystem::canonical(slurm_conf, ignored).parent_path().filename() == "conf-cache";
}

std::set<std::string> files_changed_after(const TargetNode& target, Moment moment) {
  std::set<std::string> names;
  if (is_slurmds_own_copy(target.slurm_conf)) return names;
  for (const auto& [path, content] : target.files.contents()) {
    const std::string name(file_name_of(path));
    if (name != kIgnoreFile && last_change_of(path) > moment) names.insert(name);
  }
  return names;
}

}  // namespace

ConfigChanges config_changes(const TargetNode& target, const RunningSlurmd& slurmd) {
  const ConfiguredNode& configured = target.configured.value();
  const Moment pid_file_time = time_of_pid_file(configured, slurmd);
  const std::string occasion =
      formatted("{} {} {} {}", PINFOLD_VERSION, slurmd.identity, pid_file_time.count(), target.slurm_conf);
  Notes noted = read_notes(configured.spool(), kLoadedTopic, occasion);
  ConfigChanges changes;
  if (!noted.contains(kFencesKey) || is_slurmds_own_copy(target.slurm_conf)) {
    changes.unsure = files_changed_after(target, std::max(start_of(slurmd), pid_file_time));
    if (!changes.unsure.empty()) return changes;
    noted = config_hashes(configured);
    noted[kFencesKey] = "=" + join(configured.config.fences(), ",");  // a note is never empty
    try_to_write_notes(configured.spool(), kLoadedTopic, occasion, noted);
    changes.fences = configured.config.fences();
    return changes;
  }

  // A slurmd that reconfigures in place leaves no trace of that, so it may have read the changed files.
  const bool may_have_read_them = configured.config.release.reconfigures_in_place;
  for (const auto& [name, hash] : config_hashes(configured)) {
    if (noted[name] != hash) (may_have_read_them ? changes.unsure : changes.sure).insert(name);
  }
  const std::vector<std::string_view> fences = split(noted[kFencesKey], "=,");
  changes.fences.emplace(fences.begin(), fences.end());
  if (may_have_read_them && changes.fences != configured.config.fences()) changes.fences.reset();
  return changes;
}

}  // namespace pinfold
