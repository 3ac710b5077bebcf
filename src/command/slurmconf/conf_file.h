// The syntax that slurm.conf, gres.conf and cgroup.conf share. It gives no key a meaning.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace pinfold {

inline constexpr std::size_t kLargestConfig = std::size_t{64} << 20;  // with all that it includes
inline constexpr std::size_t kLongestLine = std::size_t{1} << 20;
inline constexpr std::size_t kDeepestInclude = 16;
inline constexpr std::size_t kMostIncludes = 10000;

// Slurm reads its keys and words in any case.
std::string lower(std::string_view text);
bool same_word(std::string_view left, std::string_view right);
bool is_any(std::string_view word, std::initializer_list<std::string_view> words);

struct Setting {
  std::string key;
  std::string value;
};

// A line with its continuations joined.
struct Line {
  std::string file;
  std::size_t number = 0;
  std::vector<Setting> settings;

  // The last value for the key, in any case.
  std::optional<std::string> find(std::string_view key) const;
  // The line again, with these settings in place of those that mean the same.
  std::string text(const std::vector<Setting>& changes = {}) const;

  // Runs `work`, and puts this line's place in front of any Error.
  auto blame(const auto& work) const {
    try {
      return work();
    } catch (const Error& error) {
      throw Error("{}:{}: {}", file, number, error.what());
    }
  }
};

std::vector<Setting> parse_settings(std::string_view text);

// Config files by path: from the disk, or from a capture. It remembers what it has read.
class ConfigFiles {
 public:
  using Contents = std::map<std::string, std::string>;

  ConfigFiles() = default;
  explicit ConfigFiles(Contents contents) : contents_(std::move(contents)), from_disk_(false) {}

  // Null where there is no such file.
  const std::string* find(const std::string& path);
  const Contents& contents() const { return contents_; }

 private:
  Contents contents_;
  bool from_disk_ = true;
};

// Calls `visit` for each line of the file and of those that it includes, and returns the number of
// the line after its last. `cluster` is for %c in an Include, and follows ClusterName.
std::size_t read_config(ConfigFiles& files, const std::string& path, std::string& cluster,
                        const std::function<void(const Line&)>& visit);

}  // namespace pinfold
