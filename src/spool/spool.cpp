#include "spool/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/text.h"

namespace pinfold {

std::string Spool::path(const char* kind) const { return directory + "/pinfold-" + node + "." + kind; }

void Spool::remove_obsolete_files() const {
  for (const char* kind : {"counters", "jobs", "loaded", "numbers", "passed", "reported", "state"}) {
    unlink(path(kind).c_str());
  }
}

void lock_range(const File& file, off_t start, off_t size, std::chrono::milliseconds patience) {
  struct flock range {};
  range.l_type = F_WRLCK;
  range.l_start = start;
  range.l_len = size;
  for (auto pauses = patience.count(); fcntl(file.descriptor(), F_OFD_SETLK, &range) != 0; --pauses) {
    if (errno != EAGAIN || pauses == 0) throw Error("cannot lock {}: {}", file.path(), errno_text(errno));
    usleep(1000);
  }
}

}  // namespace pinfold
