#include "command/slurmconf/hosts.h"

#include <slurm/slurm.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace pinfold {
namespace {

constexpr std::size_t kLongestName = 255;  // as in DNS
constexpr std::size_t kMostDigits = 18;    // of a number in brackets

[[noreturn]] void bad_list(std::string_view list) {
  throw Error("'{}' is not a list of names such as n[1-4],login", list.substr(0, 60));
}

}  // namespace

HostList::HostList(std::string_view text, bool allows_suffix) {
  Pattern pattern;
  for (std::string_view rest = text;;) {
    // An equals sign is the next key's, after a no-break space or inside quotes.
    const std::size_t stop = std::min(rest.find_first_of("[]=, \t"), rest.size());
    const char mark = stop < rest.size() ? rest[stop] : ',';
    if (mark == ']' || mark == '=') bad_list(text);
    Piece piece{std::string(rest.substr(0, stop)), {}};
    if (mark == '[') {
      const std::size_t closing = rest.find(']', stop);
      if (closing == std::string_view::npos) bad_list(text);
      piece.ranges = parse_ranges(rest.substr(stop + 1, closing - stop - 1), text);
      pattern.push_back(std::move(piece));
      rest.remove_prefix(closing + 1);
      continue;
    }
    if (!piece.text.empty()) pattern.push_back(std::move(piece));
    add(std::exchange(pattern, {}), text, allows_suffix);
    if (stop == rest.size()) return;
    rest.remove_prefix(stop + 1);
  }
}

std::vector<HostList::Range> HostList::parse_ranges(std::string_view ranges, std::string_view list) {
  const bool has_empty_range = ranges.empty() || ranges.starts_with(',') || ranges.ends_with(',') ||
                               ranges.find(",,") != std::string_view::npos;
  if (has_empty_range) bad_list(list);
  std::vector<Range> parsed;
  for (const std::string_view range : split(ranges, ",")) {
    const std::size_t dash = range.find('-');
    const std::string_view first = range.substr(0, dash);
    const std::string_view last = dash == std::string_view::npos ? first : range.substr(dash + 1);
    const auto low = to_number<std::uint64_t>(first);
    const auto high = to_number<std::uint64_t>(last);
    if (!low || !high || *high < *low || std::max(first.size(), last.size()) > kMostDigits) bad_list(list);
    if (*high - *low >= kLongestRange) {
      throw Error("the range [{}] is longer than the limit of {}", range, kLongestRange);
    }
    parsed.push_back({*low, *high, first.size()});
  }
  return parsed;
}

void HostList::add(Pattern pattern, std::string_view list, bool allows_suffix) {
  if (pattern.empty()) return;
  const bool has_suffix = pattern.size() > 1 && pattern.back().ranges.empty();
  if (has_suffix && !allows_suffix) {
    throw Error("'{}' has text after a range, which Slurm reads only from 23.11", list.substr(0, 60));
  }
  std::size_t count = 1;
  std::size_t length = 0;
  for (const Piece& piece : pattern) {
    std::size_t numbers = 0;
    for (const Range& range : piece.ranges) numbers += range.high - range.low + 1;
    count *= std::max<std::size_t>(1, numbers);
    length += piece.text.size() + (piece.ranges.empty() ? 0 : kMostDigits);
    if (length > kLongestName) bad_list(list);
    if (size_ + count > kMostHosts)
      throw Error("the config names more than the limit of {} hosts", kMostHosts);
  }
  size_ += count;
  patterns_.push_back(std::move(pattern));
}

std::vector<std::string> HostList::names() const {
  const auto extended = [](const std::vector<std::string>& starts, const Piece& piece) {
    std::vector<std::string> longer;
    for (const std::string& start : starts) {
      if (piece.ranges.empty()) longer.push_back(start + piece.text);
      for (const Range& range : piece.ranges) {
        for (std::uint64_t number = range.low; number <= range.high; ++number) {
          longer.push_back(formatted("{}{}{:0{}}", start, piece.text, number, range.width));
        }
      }
    }
    return longer;
  };
  std::vector<std::string> all;
  all.reserve(size_);
  for (const Pattern& pattern : patterns_) {
    std::vector<std::string> names{""};
    for (const Piece& piece : pattern) names = extended(names, piece);
    std::ranges::move(names, std::back_inserter(all));
  }
  return all;
}

std::optional<std::size_t> find_host(const std::string& list, const std::string& name) {
  const std::vector<std::string> names = HostList(list).names();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<std::size_t>(found - names.begin());
}

std::string compress_hosts(const std::vector<std::string>& names) {
  std::string plain = join(names, ",");
  auto* const list = slurm_hostlist_create(nullptr);
  if (list == nullptr) return plain;
  // One by one, since libslurm's time for a whole list grows with the square of its length.
  for (const std::string& name : names) slurm_hostlist_push_host(list, name.c_str());
  std::string ranged(2 * plain.size() + 2, '\0');
  const auto size = slurm_hostlist_ranged_string(list, ranged.size(), ranged.data());
  slurm_hostlist_destroy(list);
  return size < 0 ? plain : ranged.substr(0, static_cast<std::size_t>(size));
}

std::vector<std::string> expand_files(const std::string& list) {
  const HostList files(list);
  if (files.size() > kMostFiles)
    throw Error("the node has more than the limit of {} device files", kMostFiles);
  return files.names();
}

std::string short_hostname() {
  std::array<char, kLongestName + 1> buffer{};
  gethostname(buffer.data(), kLongestName);
  const std::string_view name = buffer.data();
  return std::string(name.substr(0, name.find('.')));
}

}  // namespace pinfold
