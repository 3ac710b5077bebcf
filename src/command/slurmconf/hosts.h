// Slurm's host lists, such as n[01-16],login, which gres.conf also uses for file names. They are read here
// and not by libslurm, whose syntax is that of its own release and which expands a list of any size.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pinfold {

inline constexpr std::size_t kLongestRange = 65536;   // Slurm's own limit
inline constexpr std::size_t kMostHosts = 1'000'000;  // in all lists of one kind together
inline constexpr std::size_t kMostFiles = 4096;       // on one node

class HostList {
 public:
  HostList() = default;
  // Throws Error on bad syntax and past the limits. Nothing is expanded yet.
  explicit HostList(std::string_view text, bool allows_suffix = true);

  std::size_t size() const { return size_; }
  std::vector<std::string> names() const;

 private:
  struct Range {
    std::uint64_t low;
    std::uint64_t high;
    std::size_t width;  // for leading zeros
  };
  // Some text, and the numbers in the brackets after it, if any.
  struct Piece {
    std::string text;
    std::vector<Range> ranges;
  };
  using Pattern = std::vector<Piece>;

  static std::vector<Range> parse_ranges(std::string_view ranges, std::string_view list);
  void add(Pattern pattern, std::string_view list, bool allows_suffix);

  std::vector<Pattern> patterns_;  // what stands between the commas
  std::size_t size_ = 0;
};

// The position of a name in a list.
std::optional<std::size_t> find_host(const std::string& list, const std::string& name);

// The shortest list for these names, in their order.
std::string compress_hosts(const std::vector<std::string>& names);

std::vector<std::string> expand_files(const std::string& list);

// This machine's name, up to its first dot.
std::string short_hostname();

}  // namespace pinfold
