// Control files as plain files, for systems without libcgroup 2.0.
#include <fcntl.h>

#include "base/files.h"
#include "system/control_file.h"
#include "system/membership.h"
#include "system/root.h"

namespace pinfold {
namespace {

std::string path_of(const ControlFile& file) {
  std::string path = rooted(file.mount.directory);
  if (file.mount.v1) path.append("/").append(controller_name(file.controller));
  return path + file.label();
}

}  // namespace

std::string ControlFile::read_all() const { return read_file(path_of(*this)); }

// Without the newline, an empty value would be no write at all.
void ControlFile::write(const std::string& value) const {
  File(path_of(*this), O_WRONLY).write_all(value + "\n");
}

}  // namespace pinfold
