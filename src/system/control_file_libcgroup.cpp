// Writes control files through libcgroup, which finds the mounts itself. Its calls that create a group are
// never used: when one fails, it deletes the group that was there.
#include <libcgroup.h>

#include <cerrno>
#include <memory>

#include "base/text.h"
#include "system/control_file.h"
#include "system/membership.h"

namespace pinfold {
namespace {

// libcgroup's own texts say little, so errno is preferred. For ECGOTHER, libcgroup has saved a copy of it.
std::string failure_text(int status) {
  const int number = status == ECGOTHER ? cgroup_get_last_errno() : errno;
  if (number != 0) return errno_text(number);
  return cgroup_strerror(status);
}

void start_libcgroup() {
  static bool started = false;
  if (started) return;
  // Its default logger prints to stdout, which is the user's.
  cgroup_set_logger([](void*, int, const char*, va_list) {}, 0, nullptr);
  errno = 0;
  const int status = cgroup_init();
  if (status != 0) throw Error("libcgroup finds no cgroups: {}", failure_text(status));
  started = true;
}

struct FreeCgroup {
  void operator()(cgroup* group) const { cgroup_free(&group); }
};

}  // namespace

void ControlFile::write(const std::string& value) const {
  start_libcgroup();
  const std::unique_ptr<cgroup, FreeCgroup> target(cgroup_new_cgroup(group.c_str()));
  if (!target) throw std::bad_alloc();
  cgroup_controller* settings = cgroup_add_controller(target.get(), controller_name(controller));
  errno = 0;
  // libcgroup would skip an empty value and report success.
  int status = ECGINVAL;
  if (settings != nullptr && !value.empty())
    status = cgroup_add_value_string(settings, name.c_str(), value.c_str());
  if (status == 0) status = cgroup_modify_cgroup(target.get());
  if (status != 0) throw Error("cannot write '{}' to {}: {}", value, label(), failure_text(status));
}

}  // namespace pinfold
