// Reading and writing whole files. A failed system call throws a SystemError with the path and the reason.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pinfold {

// An open descriptor: close-on-exec, and never reached through a final symbolic link.
class File {
 public:
  File(std::string path, int flags, mode_t mode = 0600);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  std::string read_all(std::size_t limit) const;
  void write_all(std::string_view content) const;

 private:
  std::string path_;
  int descriptor_;
};

inline constexpr std::size_t kLargestKernelFile = std::size_t{16} << 20;

std::string read_file(const std::string& path, std::size_t limit = kLargestKernelFile);

bool is_present(const std::string& path);

// Nothing where the file cannot be read, for whatever reason.
std::optional<std::string> read_if_possible(const std::string& path);

// The trimmed content, or nothing where there is no such file. Any other failure throws.
std::optional<std::string> read_if_present(const std::string& path);

// Readers see the old content or the new, never a part. The file gets `mode` whatever the umask is.
void replace_file(const std::string& path, std::string_view content, mode_t mode = 0600);

// `directories` relies on the type that readdir() reports, which /sys, /proc and cgroups always give.
enum class Entries { all, directories };

// Sorted names. A directory that cannot be read gives none, and `failure` is then its errno. Otherwise it is
// 0.
std::vector<std::string> list_directory(const std::string& path, Entries wanted = Entries::all,
                                        int* failure = nullptr);

// The parts before and after the last slash.
std::string parent_of(std::string_view path);
std::string_view file_name_of(std::string_view path);

}  // namespace pinfold
