// Slurm's host lists, such as n[01-16],login. gres.conf also uses them for file names. libslurm is not used
// to expand them, since it knows only the syntax of its own release, and sets no limit on the size.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pinfold {

inline constexpr std::size_t kLongestRange = 65536;   // Slurm's own limit
inline constexpr std::size_t kMostHosts = 1'000'000;  // in all lists that share a `total`
inline constexpr std::size_t kMostFiles = 4096;       // on one node

// Adds the number of names to `total`. Throws Error on bad syntax, or if `total` would pass kMostHosts.
// `allows_suffix` allows text after the last range, as in n[1-4]-ib.
std::vector<std::string> expand_hosts(std::string_view list, std::size_t& total, bool allows_suffix = true);
std::vector<std::string> expand_hosts(std::string_view list);

// The position of a name in a list.
std::optional<std::size_t> find_host(const std::string& list, const std::string& name);

// The shortest list for these names, in their order.
std::string compress_hosts(const std::vector<std::string>& names);

// This machine's name, up to its first dot.
std::string short_hostname();

}  // namespace pinfold
