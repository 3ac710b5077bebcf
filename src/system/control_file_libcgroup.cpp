#include "system/control_file.h"

#include <libcgroup.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <memory>

#include "base/files.h"
#include "base/text.h"

namespace pinfold {
namespace {

// libcgroup's own texts say little, and it loses errno on some paths and keeps it on others.
std::string reason(int status) {
  const int number = status == ECGOTHER ? cgroup_get_last_errno() : errno;
  return number != 0 ? errno_text(number) : cgroup_strerror(status);
}

void start_libcgroup() {
  static bool started = false;
  if (started) return;
  // Its default logger prints to stdout, which is the user's.
  cgroup_set_logger([](void*, int, const char*, va_list) {}, 0, nullptr);
  if (const int status = cgroup_init(); status != 0) {
    throw Error("libcgroup finds no cgroups: {}", reason(status));
  }
  started = true;
}

}  // namespace

std::vector<std::string> ControlFile::lines() const {
  start_libcgroup();
  // The longest CPU list that Linux prints for 8,192 CPUs.
  constexpr int kLongestCpuList = 28 * 1024;
  const auto buffer = std::make_unique_for_overwrite<std::array<char, kLongestCpuList>>();
  std::string file = name;  // libcgroup 2 wants it mutable
  void* handle = nullptr;
  std::vector<std::string> found;
  errno = 0;
  int status = cgroup_read_value_begin(controller_name(controller), group.c_str(), file.data(), &handle,
                                       buffer->data(), kLongestCpuList);
  while (status == 0) {
    found.emplace_back(trim(buffer->data()));
    errno = 0;
    status = cgroup_read_value_next(&handle, buffer->data(), kLongestCpuList);
  }
  // A failed read looks like the end of the file.
  const std::string why = status == ECGEOF && errno == 0 ? "" : reason(status);
  if (handle != nullptr) cgroup_read_value_end(&handle);
  if (!why.empty()) throw Error("cannot read {}: {}", group + "/" + name, why);
  return found;
}

std::string ControlFile::read(std::string_view key) const {
  for (const std::string& line : lines()) {
    if (line.starts_with(key)) return line.substr(key.size());
  }
  return "";
}

std::uint64_t ControlFile::read_number(std::string_view key) const {
  const std::string text = read(key);
  if (text == "max") return std::numeric_limits<std::uint64_t>::max();
  const auto value = to_number<std::uint64_t>(text);
  if (!value) throw Error("cannot read {}: {}", group + "/" + name, "it holds no number");
  return *value;
}

void ControlFile::write(const std::string& value) const {
  start_libcgroup();
  const auto release = [](cgroup* owned) { cgroup_free(&owned); };
  const std::unique_ptr<cgroup, decltype(release)> target(cgroup_new_cgroup(group.c_str()));
  cgroup_controller* settings =
      target ? cgroup_add_controller(target.get(), controller_name(controller)) : nullptr;
  errno = 0;
  // libcgroup would skip an empty value and report success.
  int status = settings == nullptr || value.empty()
                   ? ECGINVAL
                   : cgroup_add_value_string(settings, name.c_str(), value.c_str());
  if (status == 0) status = cgroup_modify_cgroup(target.get());
  if (status != 0) throw Error("cannot write '{}' to {}: {}", value, group + "/" + name, reason(status));
}

}  // namespace pinfold
