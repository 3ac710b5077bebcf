// Slurm's cgroups of this node's jobs, as directories. A group that is removed while it is read counts as
// empty. Any other failure throws Error, so that a running job is never overlooked.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/ids.h"

namespace pinfold {

// The full paths of the groups in a cgroup.
std::vector<std::string> child_groups(const std::string& directory);

// On v2, the systemd scopes in one slice that hold the node's jobs. One that is named after the node comes
// first.
std::vector<std::string> stepd_scopes_in(const std::string& slice, const std::string& node);
// The same for all slices below `mount`, and for the cgroups above `own_group`, where a container may have
// them.
std::vector<std::string> stepd_scopes(const std::string& mount, const std::string& own_group,
                                      const std::string& node);
// On v1, the uid_N groups of one controller, which hold each user's jobs.
std::vector<std::string> v1_user_groups(const std::string& mount, const char* controller,
                                        const std::string& node);

// Whether the group, or any below it, has a process.
bool has_processes(const std::string& directory);
// The group's own cpuset.cpus. Empty if it has no such file.
CpuSet cpuset_of(const std::string& directory);

// A record is kept in an extended attribute of the cgroup. Only root can read or write it, and it lasts as
// long as the cgroup.
std::optional<std::string> read_cgroup_record(const std::string& directory);
void write_cgroup_record(const std::string& directory, const std::string& text);
bool can_keep_cgroup_records(const std::string& directory);

std::chrono::seconds time_since_boot();
// Whether the process that had this id at that time still lives.
bool has_lived_since(pid_t pid, std::chrono::seconds time);

}  // namespace pinfold
