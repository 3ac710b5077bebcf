// Slurm's cgroups of this node's jobs, as directories. A group that goes away in the meantime reads as
// empty. Any other failure throws Error, so that nothing that is there passes for absent.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/ids.h"

namespace pinfold {

// The directories in a cgroup.
std::vector<std::string> child_groups(const std::string& directory);

// On v2, the systemd scopes in one slice that hold the node's jobs. One that is named after the node comes
// first.
std::vector<std::string> stepd_scopes_in(const std::string& slice, const std::string& node);
// The same for all slices below `mount`, and for the cgroups above `own_group`, where a container may have
// them.
std::vector<std::string> stepd_scopes(const std::string& mount, const std::string& own_group,
                                      const std::string& node);
// On v1, the groups that have each user's jobs under one controller.
std::vector<std::string> v1_user_groups(const std::string& mount, const char* controller,
                                        const std::string& node);

// In it or below it.
bool has_processes(const std::string& directory);
// Its own cpuset.cpus. Empty without one.
CpuSet cpuset_of(const std::string& directory);

// pinfold's extended attribute, which only root can read or write, and which lasts as long as the cgroup.
std::optional<std::string> read_cgroup_record(const std::string& directory);
void write_cgroup_record(const std::string& directory, const std::string& text);
bool can_keep_cgroup_records(const std::string& directory);

std::chrono::seconds time_since_boot();
// Whether the process that had this id at that time still lives.
bool has_lived_since(pid_t pid, std::chrono::seconds time);

}  // namespace pinfold
