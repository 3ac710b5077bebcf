// Slurm's host lists, such as n[01-16],login, which gres.conf also uses for file names.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace pinfold {

inline constexpr std::size_t kLongestRange = 65536;    // libslurm's own limit
inline constexpr std::size_t kMostHosts = 10'000'000;  // in all lists of a config together
inline constexpr std::size_t kMostFiles = 4096;        // on one node

// How many names a list stands for, worked out without expanding it. Throws Error past the limits.
std::size_t count_hosts(const std::string& list);

std::optional<std::size_t> find_host(const std::string& list, const std::string& name);
std::optional<std::string> host_at(const std::string& list, std::size_t index);
std::vector<std::string> expand_files(const std::string& list);

}  // namespace pinfold
