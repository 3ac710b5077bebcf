#include "system/held_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/text.h"

namespace pinfold {
namespace {

struct flock whole_file_lock(short type) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  return lock;
}

// Only who may write the file can take a write lock, so no user can make a stale file seem current.
bool has_write_lock(const File& file) {
  struct flock lock = whole_file_lock(F_RDLCK);
  return fcntl(file.descriptor(), F_OFD_GETLK, &lock) == 0 && lock.l_type == F_WRLCK;
}

bool is_file_at(const File& file, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(file.descriptor(), &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

}  // namespace

void HeldFile::keep(const std::string& path, std::string content) {
  if (locked_ && content == content_ && is_file_at(*locked_, path)) return;

  locked_.reset();  // should the rest fail, the old content must not pass for current
  const std::string draft_path = path + ".new";
  unlink(draft_path.c_str());
  auto draft = std::make_unique<File>(draft_path, O_WRONLY | O_CREAT | O_EXCL);
  draft->write_all(content);
  // This kind of lock survives the fork by which slurmd becomes a daemon. Users may read the file only once
  // it is locked, or a read lock of theirs could get in the way.
  struct flock lock = whole_file_lock(F_WRLCK);
  if (fcntl(draft->descriptor(), F_OFD_SETLK, &lock) != 0 || fchmod(draft->descriptor(), 0644) != 0 ||
      rename(draft_path.c_str(), path.c_str()) != 0) {
    throw Error("cannot write {}: {}", path, errno_text(errno));
  }
  locked_ = std::move(draft);
  content_ = std::move(content);
}

std::optional<std::string> read_held_file(const std::string& path) try {
  const File file(path, O_RDONLY | O_NONBLOCK);
  if (!has_write_lock(file)) return std::nullopt;
  return file.read_all(kLargestKernelFile);
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace pinfold
