// Control files through libcgroup, which finds the mounts itself. Its calls that create a group are never
// used: when one fails, it deletes the group that was there.
#include <libcgroup.h>

#include <array>
#include <cerrno>
#include <memory>

#include "base/text.h"
#include "system/control_file.h"
#include "system/membership.h"

namespace pinfold {
namespace {

// libcgroup's own texts say little. It keeps errno on some paths, and its own copy on others.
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
  const int status = cgroup_init();
  if (status != 0) throw Error("libcgroup finds no cgroups: {}", failure_text(status));
  started = true;
}

// libcgroup finds a mount by the name of a controller. On v2 all are in the same one, but "devices" is not
// among them, and any other may be switched off.
const std::string& any_v2_controller(const CgroupMount& mount) {
  static std::string name;
  if (!name.empty()) return name;
  const std::string_view directory(mount.directory.data(), mount.directory.find_last_not_of('/') + 1);
  void* handle = nullptr;
  cgroup_mount_point each{};
  int status = cgroup_get_controller_begin(&handle, &each);
  while (status == 0 && directory != each.path) status = cgroup_get_controller_next(&handle, &each);
  cgroup_get_controller_end(&handle);
  if (status != 0)
    throw Error("libcgroup finds no cgroups: {}", "none of its controllers is in " + mount.directory);
  return name = each.name;
}

struct FreeCgroup {
  void operator()(cgroup* group) const { cgroup_free(&group); }
};

}  // namespace

std::string ControlFile::read_all() const {
  start_libcgroup();
  const char* hierarchy = mount.v1 ? controller_name(controller) : any_v2_controller(mount).c_str();
  std::string file = name;         // libcgroup 2 wants it mutable
  std::array<char, 1024> piece{};  // a longer line comes in several
  void* handle = nullptr;
  std::string content;
  errno = 0;
  int status =
      cgroup_read_value_begin(hierarchy, group.c_str(), file.data(), &handle, piece.data(), piece.size());
  while (status == 0) {
    const std::string_view text = piece.data();
    content += text;
    // libcgroup 2 keeps a line's end, and 3 cuts it off.
    const bool line_goes_on = text.size() == piece.size() - 1;
    if (!line_goes_on && !text.ends_with('\n')) content += '\n';
    errno = 0;
    status = cgroup_read_value_next(&handle, piece.data(), piece.size());
  }
  // A read that fails also gives ECGEOF, so only errno tells it from the end of the file.
  const bool complete = status == ECGEOF && errno == 0;
  const std::string failure = complete ? "" : failure_text(status);
  if (handle != nullptr) cgroup_read_value_end(&handle);
  if (!complete) throw Error("cannot read {}: {}", label(), failure);
  return content;
}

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
