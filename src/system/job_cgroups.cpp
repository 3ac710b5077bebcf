#include "system/job_cgroups.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <set>

#include "base/files.h"
#include "system/process_files.h"
#include "system/root.h"

namespace pinfold {
namespace {

constexpr const char* kRecordAttribute = "trusted.pinfold.cores";

// The files of a cgroup or a process that is going away answer ENODEV or ESRCH.
std::optional<std::string> read_unless_gone(const std::string& path) try {
  return read_file(path);
} catch (const SystemError& error) {
  if (error.number() == ENOENT || error.number() == ENODEV || error.number() == ESRCH) return std::nullopt;
  throw;
}

// CgroupSlice= can put the scope into any slice, and slices nest.
void add_scopes(const std::string& slice, const std::string& node, std::set<std::string>& scopes) {
  for (const std::string& scope : stepd_scopes_in(slice, node)) scopes.insert(scope);
  for (const std::string& group : child_groups(slice)) {
    if (group.ends_with(".slice")) add_scopes(group, node, scopes);
  }
}

// A user who owns a step's group could nest groups until their path cannot be opened. Such a tree counts as
// having processes.
bool has_v1_processes(const std::string& directory, unsigned depth) {
  constexpr unsigned kDeepest = 8;
  if (depth > kDeepest || !trim(read_unless_gone(directory + "/cgroup.procs").value_or("")).empty())
    return true;
  return std::ranges::any_of(child_groups(directory),
                             [&](const std::string& child) { return has_v1_processes(child, depth + 1); });
}

}  // namespace

std::vector<std::string> child_groups(const std::string& directory) {
  int failure = 0;
  std::vector<std::string> groups = list_directory(directory, Entries::directories, &failure);
  if (failure != 0 && failure != ENOENT) throw SystemError(failure, "cannot read {}", directory);
  for (std::string& name : groups) name.insert(0, directory + '/');
  return groups;
}

std::vector<std::string> stepd_scopes_in(const std::string& slice, const std::string& node) {
  std::vector<std::string> scopes{formatted("{}/{}_slurmstepd.scope", slice, node),
                                  slice + "/slurmstepd.scope"};
  std::erase_if(scopes, [](const std::string& scope) { return !is_present(scope); });
  return scopes;
}

std::vector<std::string> stepd_scopes(const std::string& mount, const std::string& own_group,
                                      const std::string& node) {
  std::set<std::string> scopes;
  add_scopes(mount, node, scopes);
  for (std::string group = parent_of(own_group); !group.empty(); group = parent_of(group)) {
    add_scopes(mount + group, node, scopes);
  }
  return {scopes.begin(), scopes.end()};
}

std::vector<std::string> v1_user_groups(const std::string& mount, const char* controller,
                                        const std::string& node) {
  std::vector<std::string> groups = child_groups(formatted("{}/{}/slurm_{}", mount, controller, node));
  std::ranges::move(child_groups(formatted("{}/{}/slurm", mount, controller)), std::back_inserter(groups));
  return groups;
}

bool has_processes(const std::string& directory) {
  const auto v2_events = read_unless_gone(directory + "/cgroup.events");
  if (!v2_events) return has_v1_processes(directory, 0);
  return v2_events->find("populated 0") == std::string::npos;
}

CpuSet cpuset_of(const std::string& directory) {
  return CpuSet::parse(read_unless_gone(directory + "/cpuset.cpus").value_or(""));
}

std::optional<std::string> read_cgroup_record(const std::string& directory) {
  for (std::string text(256, '\0');; text.resize(text.size() * 16)) {
    const ssize_t size = getxattr(directory.c_str(), kRecordAttribute, text.data(), text.size());
    if (size >= 0) return text.substr(0, static_cast<std::size_t>(size));
    if (errno == ENODATA || errno == ENOENT || errno == ENOTSUP) return std::nullopt;
    if (errno != ERANGE) throw Error("cannot read {}: {}", directory, errno_text(errno));
  }
}

void write_cgroup_record(const std::string& directory, const std::string& text) {
  if (setxattr(directory.c_str(), kRecordAttribute, text.data(), text.size(), 0) == 0) return;
  throw Error("cannot record the step's cores on {}: {}", directory, errno_text(errno));
}

// A process that lacks the privilege, as in a user namespace, reads no record and gets no error. Only a write
// fails. So this tries to replace the record, which changes nothing on a cgroup that has none.
bool can_keep_cgroup_records(const std::string& directory) {
  return setxattr(directory.c_str(), kRecordAttribute, "", 0, XATTR_REPLACE) == 0 || errno == ENODATA;
}

std::chrono::seconds time_since_boot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds(now.tv_sec);
}

bool has_lived_since(pid_t pid, std::chrono::seconds time) {
  const auto stat = parse_stat(read_unless_gone(rooted(formatted("/proc/{}/stat", pid))).value_or(""));
  if (!stat || stat->state == 'Z') return false;
  return static_cast<long>(stat->start_ticks) / sysconf(_SC_CLK_TCK) <= time.count();
}

}  // namespace pinfold
