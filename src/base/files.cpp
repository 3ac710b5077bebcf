#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "base/text.h"

namespace pinfold {

File::File(std::string path, int flags, mode_t mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC | O_NOFOLLOW, mode)) {
  if (descriptor_ < 0) throw SystemError(errno, "cannot open {}", path_);
}

File::~File() { close(descriptor_); }

std::string File::read_all(std::size_t limit) const {
  std::string content;
  std::array<char, 2048> buffer;
  for (;;) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(descriptor_, buffer.data(), buffer.size()));
    if (size < 0) throw SystemError(errno, "cannot read {}", path_);
    if (size == 0) return content;
    content.append(buffer.data(), static_cast<std::size_t>(size));
    if (content.size() > limit) throw Error("{} is larger than the limit of {} MiB", path_, limit >> 20);
  }
}

void File::write_all(std::string_view content) const {
  while (!content.empty()) {
    const ssize_t size = TEMP_FAILURE_RETRY(write(descriptor_, content.data(), content.size()));
    if (size < 0) throw SystemError(errno, "cannot write {}", path_);
    content.remove_prefix(static_cast<std::size_t>(size));
  }
}

// Without O_NONBLOCK, a FIFO in the file's place would hang the reader.
std::string read_file(const std::string& path, std::size_t limit) {
  return File(path, O_RDONLY | O_NONBLOCK).read_all(limit);
}

bool is_present(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::optional<std::string> read_if_possible(const std::string& path) try {
  return read_file(path);
} catch (const Error&) {
  return std::nullopt;
}

std::optional<std::string> read_if_present(const std::string& path) {
  if (!is_present(path)) return std::nullopt;
  return std::string(trim(read_file(path)));
}

void replace_file(const std::string& path, std::string_view content, mode_t mode) {
  // Each process writes its own draft, so that none can rename another's half-written one into place.
  const std::string draft_path = formatted("{}.{}.new", path, getpid());
  unlink(draft_path.c_str());
  try {
    const File draft(draft_path, O_WRONLY | O_CREAT | O_EXCL);
    draft.write_all(content);
    if (fchmod(draft.descriptor(), mode) != 0 || rename(draft_path.c_str(), path.c_str()) != 0) {
      throw SystemError(errno, "cannot write {}", path);
    }
  } catch (const Error&) {
    unlink(draft_path.c_str());
    throw;
  }
}

std::vector<std::string> list_directory(const std::string& path, Entries wanted, int* failure) {
  std::vector<std::string> names;
  const auto close_directory = [](DIR* directory) { closedir(directory); };
  const std::unique_ptr<DIR, decltype(close_directory)> directory(opendir(path.c_str()));
  while (directory) {
    errno = 0;  // the end of the directory leaves it as it is
    const dirent* entry = readdir(directory.get());
    if (entry == nullptr) break;
    if (wanted == Entries::directories && entry->d_type != DT_DIR) continue;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (failure != nullptr) *failure = errno;
  std::ranges::sort(names);
  return names;
}

std::string parent_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return std::string(path.substr(0, slash == std::string_view::npos ? 0 : slash));
}

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace pinfold
