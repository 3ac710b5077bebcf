#include "spool/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/text.h"

namespace pinfold {
namespace {

constexpr std::string_view kFilePrefix = "pinfold-";

}  // namespace

std::string Spool::path(const char* kind) const {
  return formatted("{}/{}{}.{}", directory, kFilePrefix, node, kind);
}

std::optional<std::string> Spool::node_of(std::string_view file_name, const char* kind) {
  const std::string suffix = formatted(".{}", kind);
  if (!file_name.starts_with(kFilePrefix) || !file_name.ends_with(suffix)) return std::nullopt;
  file_name.remove_prefix(kFilePrefix.size());
  file_name.remove_suffix(suffix.size());
  return std::string(file_name);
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
