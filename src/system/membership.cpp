#include "system/membership.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "system/root.h"

namespace pinfold {

namespace {

constexpr std::array kControllers = {PINFOLD_CPUSET, PINFOLD_MEMORY, PINFOLD_DEVICES};

}  // namespace

const char* controller_name(pinfold_controller controller) {
  return std::array{"cpuset", "memory", "devices"}.at(controller);
}

// Each line has the root as its fourth field, then the mount point, and ends with the mount's options.
MountRoots read_mount_roots(std::string_view mount_directory) {
  mount_directory = mount_directory.substr(0, mount_directory.find_last_not_of('/') + 1);
  const std::string table = read_if_present(rooted("/proc/self/mountinfo")).value_or("");
  MountRoots roots(kControllers.size());
  for (const std::string_view line : split(table, "\n")) {
    const std::vector<std::string_view> fields = split(line, " ");
    if (fields.size() < 5) continue;
    const std::vector<std::string_view> options = split(fields.back(), ",");
    const bool is_v2 = fields[4] == mount_directory && line.find(" - cgroup2 ") != std::string_view::npos;
    for (const pinfold_controller controller : kControllers) {
      const bool is_v1 = parent_of(fields[4]) == mount_directory &&
                         std::ranges::count(options, controller_name(controller)) > 0;
      if (is_v1 || is_v2) roots[controller] = fields[3] == "/" ? "" : fields[3];
    }
  }
  return roots;
}

Membership::Membership(std::string_view text, const MountRoots& roots) {
  std::string_view unified;
  // Each line is NUMBER:CONTROLLERS:GROUP, and the one for v2 names no controller.
  for (const std::string_view line : split(text, "\n")) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    const std::string_view group = line.substr(second + 1);
    const std::string_view names = line.substr(first + 1, second - first - 1);
    if (names.empty()) unified = group;
    for (const std::string_view name : split(names, ",")) {
      for (const pinfold_controller controller : kControllers) {
        if (name != controller_name(controller)) continue;
        groups_.at(controller) = group;
        v1_ = true;
      }
    }
  }
  for (const pinfold_controller controller : kControllers) {
    std::string& group = groups_.at(controller);
    if (!v1_) group = unified;
    if (!roots.empty() && inside(controller, roots[controller])) group.erase(0, roots[controller].size());
  }
}

Membership Membership::of(pid_t pid, const MountRoots& roots) {
  return Membership(read_file(rooted(formatted("/proc/{}/cgroup", pid))), roots);
}

bool Membership::inside(pinfold_controller controller, std::string_view ancestor) const {
  const std::string& path = group(controller);
  return path.starts_with(ancestor) && (path.size() == ancestor.size() || path[ancestor.size()] == '/');
}

}  // namespace pinfold
