// Writes control files as plain files, for systems without libcgroup 2.0.
#include <fcntl.h>

#include "base/files.h"
#include "system/control_file.h"

namespace pinfold {

// Without the newline, an empty value would be no write at all.
void ControlFile::write(const std::string& value) const { File(path(), O_WRONLY).write_all(value + "\n"); }

}  // namespace pinfold
