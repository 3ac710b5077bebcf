#include "system/counters.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "base/files.h"
#include "base/text.h"

namespace pinfold {
namespace {

constexpr std::size_t kLargestCounters = std::size_t{1} << 20U;

// Only root can open the file, so no user can hold the lock. Even so, a step must never hang on it.
void lock_soon(const File& file, int kind, const std::string& path) {
  constexpr unsigned kAttempts = 200;
  constexpr useconds_t kPause = 1000;
  for (unsigned attempt = 1; flock(file.descriptor(), kind | LOCK_NB) != 0; ++attempt) {
    if (errno != EWOULDBLOCK || attempt == kAttempts) {
      throw Error("cannot open {}: {}", path, errno_text(errno));
    }
    usleep(kPause);
  }
}

// Each line has a name and a number.
Counters parse_counters(std::string_view text) {
  Counters counters;
  for (const std::string_view line : split(text, "\n")) {
    const std::size_t space = line.find(' ');
    if (space == std::string_view::npos) continue;
    const auto count = to_number<std::uint64_t>(line.substr(space + 1));
    if (count) counters.emplace(line.substr(0, space), *count);
  }
  return counters;
}

}  // namespace

std::string counters_path(std::string_view spool_directory, std::string_view node) {
  return formatted("{}/pinfold-{}.counters", spool_directory, node);
}

void add_to_counters(const std::string& path, const Counters& more) {
  const File file(path, O_RDWR | O_CREAT | O_NONBLOCK);
  lock_soon(file, LOCK_EX, path);
  const std::string before = file.read_all(kLargestCounters);
  Counters counters = parse_counters(before);
  for (const auto& [name, count] : more) counters[name] += count;
  std::string after;
  for (const auto& [name, count] : counters) after += formatted("{} {}\n", name, count);

  // Written in place, since that needs no new block of a full disk. Only a damaged file gets shorter.
  const auto size = static_cast<off_t>(after.size());
  const bool is_written = pwrite(file.descriptor(), after.data(), after.size(), 0) == size;
  if (!is_written || (after.size() < before.size() && ftruncate(file.descriptor(), size) != 0)) {
    throw Error("cannot write {}: {}", path, errno_text(errno));
  }
}

Counters read_counters(const std::string& path) {
  const File file(path, O_RDONLY | O_NONBLOCK);
  lock_soon(file, LOCK_SH, path);
  return parse_counters(file.read_all(kLargestCounters));
}

}  // namespace pinfold
