#include "command/slurmconf/hosts.h"

#include <slurm/slurm.h>

#include <cstdlib>
#include <memory>

#include "base/text.h"

namespace pinfold {
namespace {

// As in DNS, and below the size of libslurm's buffers.
constexpr std::size_t kLongestName = 255;

[[noreturn]] void bad_list(std::string_view list) {
  throw Error("'{}' is not a list of names such as n[1-4],login", list.substr(0, 60));
}

std::size_t count_ranges(std::string_view ranges, std::string_view list) {
  std::size_t count = 0;
  if (ranges.empty() || ranges.starts_with(',') || ranges.ends_with(',') ||
      ranges.find(",,") != std::string_view::npos) {
    bad_list(list);
  }
  for (const std::string_view range : split(ranges, ",")) {
    const std::size_t dash = range.find('-');
    const auto low = to_number<std::uint64_t>(range.substr(0, dash));
    const auto high = dash == std::string_view::npos ? low : to_number<std::uint64_t>(range.substr(dash + 1));
    if (!low || !high || *high < *low) bad_list(list);
    if (*high - *low >= kLongestRange) {
      throw Error("the range [{}] is longer than the limit of {}", range, kLongestRange);
    }
    if (range.size() > 21 || *high >= 1'000'000'000) bad_list(list);
    count += *high - *low + 1;
  }
  return count;
}

auto parse_hosts(const std::string& list) {
  count_hosts(list);
  using Handle = decltype(slurm_hostlist_create(""));
  const auto destroy = [](Handle hosts) { slurm_hostlist_destroy(hosts); };
  std::unique_ptr<std::remove_pointer_t<Handle>, decltype(destroy)> hosts(
      slurm_hostlist_create(list.c_str()));
  if (!hosts) bad_list(list);
  return hosts;
}

std::optional<std::string> next_host(const auto& hosts) {
  const std::unique_ptr<char, void (*)(void*)> name(slurm_hostlist_shift(hosts.get()), std::free);
  return name ? std::optional<std::string>(name.get()) : std::nullopt;
}

}  // namespace

std::size_t count_hosts(const std::string& list) {
  std::size_t total = 0;
  std::size_t product = 1;
  std::size_t length = 0;
  for (std::size_t at = 0; at <= list.size(); ++at) {
    if (at == list.size() || list[at] == ',') {
      total += length > 0 ? product : 0;
      product = 1;
      length = 0;
    } else if (list[at] == '[') {
      const std::size_t end = list.find(']', at);
      if (end == std::string::npos) bad_list(list);
      // libslurm writes out every name before the last bracket.
      if (product > kLongestRange) {
        throw Error("the range [{}] is longer than the limit of {}", list.substr(0, 60), kLongestRange);
      }
      product *= count_ranges(std::string_view(list).substr(at + 1, end - at - 1), list);
      length += 10;
      at = end;
    } else if (list[at] == ']' || list[at] == '=') {  // the next key, after a no-break space or inside quotes
      bad_list(list);
    } else {
      ++length;
    }
    if (length > kLongestName) bad_list(list);
    if (total + product > kMostHosts) {
      throw Error("the config names more than the limit of {} hosts", kMostHosts);
    }
  }
  return total;
}

std::optional<std::size_t> find_host(const std::string& list, const std::string& name) {
  const int index = slurm_hostlist_find(parse_hosts(list).get(), name.c_str());
  return index < 0 ? std::nullopt : std::optional<std::size_t>(index);
}

std::optional<std::string> host_at(const std::string& list, std::size_t index) {
  const auto hosts = parse_hosts(list);
  for (; index > 0; --index) next_host(hosts);
  return next_host(hosts);
}

std::vector<std::string> expand_files(const std::string& list) {
  if (count_hosts(list) > kMostFiles) {
    throw Error("the node has more than the limit of {} device files", kMostFiles);
  }
  std::vector<std::string> names;
  const auto hosts = parse_hosts(list);
  while (auto name = next_host(hosts)) names.push_back(std::move(*name));
  return names;
}

}  // namespace pinfold
