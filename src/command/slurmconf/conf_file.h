// The syntax that slurm.conf, gres.conf and cgroup.conf share: comments, continued lines and Include.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "command/slurmconf/line.h"

namespace pinfold {

// Each limit applies to one file together with all that it includes.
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

  // The file's content, or null if it does not exist. Throws Error for a pipe, which could block the reader.
  const std::string* find(const std::string& path);
  const Contents& contents() const { return contents_; }
  // The paths that match a shell pattern, sorted.
  std::vector<std::string> matching(const std::string& pattern) const;
  // A copy that reads as if the edits had been made.
  ConfigFiles with_edits(std::vector<Edit> edits) const;

  // For --include-root: an included path under `installed` is from now on read from under `actual`.
  void move_directory(const std::string& installed, const std::string& actual);
  std::string moved_path(const std::string& included) const;
  // As moved_path, for an absolute path that the config `top` includes. It adds to paths_from_elsewhere().
  std::string actual_path(const std::string& included, const std::string& top);
  // Included paths that were not moved, and are outside the directory of the config that includes them.
  const std::set<std::string>& paths_from_elsewhere() const { return from_elsewhere_; }

 private:
  Contents contents_;
  bool from_disk_ = true;
  std::map<std::string, std::string> moved_;  // each ends with a slash, or is empty
  std::set<std::string> from_elsewhere_;
};

// Empty lines are kept, so that the caller can count line numbers.
std::vector<std::string_view> lines_of(std::string_view content);

// The path of `name` in the directory of `path`. An absolute `name` is returned as it is.
std::string path_beside(const std::string& path, const std::string& name);

// Calls `visit` for each line of the file and of the files that it includes. Returns a Line for the file's
// end. `cluster_name` replaces %c in an Include, and is updated by each ClusterName= that is read.
Line read_config(ConfigFiles& files, const std::string& path, std::string& cluster_name,
                 const std::function<void(const Line&)>& visit);

}  // namespace pinfold
