// Slurm's host lists, such as n[01-16],login, which gres.conf also uses for file names. They are read here
// and not by libslurm, whose syntax is that of its own release and which expands a list of any size.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pinfold {

inline constexpr std::size_t kLongestRange = 65536;   // Slurm's own limit
inline constexpr std::size_t kMostHosts = 1'000'000;  // in all lists of one kind together
inline constexpr std::size_t kMostFiles = 4096;       // on one node

// Throws Error on bad syntax, and before `total`, which counts the names, would pass its limit.
std::vector<std::string> expand_hosts(std::string_view list, std::size_t& total, bool allows_suffix = true);
std::vector<std::string> expand_hosts(std::string_view list);

// The position of a name in a list.
std::optional<std::size_t> find_host(const std::string& list, const std::string& name);

// The shortest list for these names, in their order.
std::string compress_hosts(const std::vector<std::string>& names);

// This machine's name, up to its first dot.
std::string short_hostname();

}  // namespace pinfold
