// The syntax that slurm.conf, gres.conf and cgroup.conf share: comments, continued lines and Include.
// It gives no key a meaning.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "command/slurmconf/line.h"

namespace pinfold {

// Each limit is for one file with all that it includes.
inline constexpr std::size_t kLargestConfig = std::size_t{64} << 20;
inline constexpr std::size_t kLongestLine = std::size_t{1} << 20;
inline constexpr std::size_t kDeepestInclude = 16;
inline constexpr std::size_t kMostIncludes = 10000;
inline constexpr std::size_t kMostSettings = 1'000'000;

// Config files by path: from the disk, or from a capture. It remembers what it has read.
class ConfigFiles {
 public:
  using Contents = std::map<std::string, std::string>;

  ConfigFiles() = default;
  explicit ConfigFiles(Contents contents) : contents_(std::move(contents)), from_disk_(false) {}

  // Null where there is no such file. Throws Error for a pipe, which could keep a reader waiting.
  const std::string* find(const std::string& path);
  const Contents& contents() const { return contents_; }
  // The paths that match a pattern of the shell, in their order.
  std::vector<std::string> matching(const std::string& pattern) const;
  // A copy that reads as if the edits had been made.
  ConfigFiles with_edits(std::vector<Edit> edits) const;

  // From now on, an Include of a path below the first directory reads it from below the second.
  void move_directory(const std::string& installed, const std::string& actual);
  std::string moved_path(const std::string& included) const;
  // The same for an absolute path that the config at `top` includes.
  std::string actual_path(const std::string& included, const std::string& top);
  // Those that were not moved, and are not below the directory of that config either.
  const std::set<std::string>& paths_from_elsewhere() const { return from_elsewhere_; }

 private:
  Contents contents_;
  bool from_disk_ = true;
  std::map<std::string, std::string> moved_;  // each ends with a slash, or is empty
  std::set<std::string> from_elsewhere_;
};

// With the empty ones, so that they can be counted.
std::vector<std::string_view> lines_of(std::string_view content);

// The path of the file of this name in the same directory.
std::string path_beside(const std::string& path, const std::string& name);

// Calls `visit` for each line of the file and of those that it includes, and returns the line after its last.
// `cluster_name` is for %c in an Include, and follows ClusterName.
Line read_config(ConfigFiles& files, const std::string& path, std::string& cluster_name,
                 const std::function<void(const Line&)>& visit);

}  // namespace pinfold
