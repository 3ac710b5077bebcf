#include "system/control_file.h"

#include <limits>

#include "base/files.h"
#include "base/text.h"
#include "system/membership.h"
#include "system/root.h"

namespace pinfold {

std::string ControlFile::path() const {
  std::string directory = rooted(mount.directory);
  if (mount.v1) directory.append("/").append(controller_name(controller));
  return directory + label();
}

std::string ControlFile::read_all() const { return read_file(path()); }

std::string ControlFile::read(std::string_view key) const {
  return value_after(read_all(), key).value_or("");
}

std::uint64_t ControlFile::read_number(std::string_view key) const {
  const std::string text = read(key);
  if (text == "max") return std::numeric_limits<std::uint64_t>::max();
  const auto value = to_number<std::uint64_t>(text);
  if (!value) throw Error("{} holds no number", label());
  return *value;
}

}  // namespace pinfold
