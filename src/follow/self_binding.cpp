#include "follow/self_binding.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"
#include "system/root.h"

namespace pinfold {
namespace {

bool names_a_binder(std::string_view text) {
  return text.find("numactl") != std::string_view::npos || text.find("pinfold run") != std::string_view::npos;
}

// Reads the script through the process's own root, which may be a container's. It reads only a regular file,
// since reading a pipe would take the script away from the shell.
std::string read_script(pid_t pid, std::string_view name) try {
  constexpr std::size_t kLongestWrapper = std::size_t{1} << 20U;
  const std::string path =
      formatted("{}/proc/{}/{}/{}", system_root(), pid, name.starts_with('/') ? "root" : "cwd", name);
  struct stat file {};
  return stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) ? read_file(path, kLongestWrapper) : "";
} catch (const Error&) {
  return "";
}

}  // namespace

bool may_bind_itself(pid_t pid, std::span<const std::string_view> command) {
  if (names_a_binder(join(command, " "))) return true;
  if (command.empty() || !command.front().ends_with("sh")) return false;
  for (const std::string_view argument : command.subspan(1)) {
    if (!argument.starts_with('-')) return names_a_binder(read_script(pid, argument));
  }
  return false;
}

}  // namespace pinfold
