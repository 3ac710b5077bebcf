#include "system/membership.h"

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

Membership::Membership(std::string_view text) {
  // Each line is NUMBER:CONTROLLERS:GROUP, and the one for v2 names no controller.
  for (const std::string_view line : split(text, "\n")) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    const std::string_view group = line.substr(second + 1);
    const std::string_view names = line.substr(first + 1, second - first - 1);
    if (names.empty()) unified_ = group;
    for (const std::string_view name : split(names, ",")) {
      for (const pinfold_controller controller : kControllers) {
        if (name != controller_name(controller)) continue;
        groups_.at(controller) = group;
        v1_ = true;
      }
    }
  }
}

Membership Membership::of(pid_t pid) {
  return Membership(read_file(rooted(formatted("/proc/{}/cgroup", pid))));
}

bool Membership::inside(pinfold_controller controller, std::string_view ancestor) const {
  const std::string& path = group(controller);
  return path.starts_with(ancestor) && (path.size() == ancestor.size() || path[ancestor.size()] == '/');
}

}  // namespace pinfold
