#include "command/slurmconf/hosts.h"

#include <slurm/slurm.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

// Frees what libslurm's _xmalloc calls return. Every release exports it, and no public header declares it.
extern "C" void slurm_xfree(void** memory);

namespace pinfold {
namespace {

constexpr std::size_t kLongestName = 255;  // as in DNS
constexpr std::size_t kMostDigits = 18;    // of a number in brackets

[[noreturn]] void bad_list(std::string_view list) {
  throw Error("'{}' is not a list of names such as n[1-4],login", list.substr(0, 60));
}

void require_room(std::size_t hosts) {
  if (hosts > kMostHosts) throw Error("the config names more than the limit of {} hosts", kMostHosts);
}

// Expands "1-3,07" to 1, 2, 3 and 07. `list` is only for the error message.
std::vector<std::string> numbers_in(std::string_view ranges, std::string_view list) {
  if (formatted(",{},", ranges).find(",,") != std::string::npos) bad_list(list);
  std::vector<std::string> numbers;
  for (const std::string_view range : split(ranges, ",")) {
    const std::size_t dash = range.find('-');
    const std::string_view first = range.substr(0, dash);
    const std::string_view last = dash == std::string_view::npos ? first : range.substr(dash + 1);
    const auto low = to_number<std::uint64_t>(first);
    const auto high = to_number<std::uint64_t>(last);
    if (!low || !high || *high < *low || std::max(first.size(), last.size()) > kMostDigits) bad_list(list);
    if (*high - *low >= kLongestRange)
      throw Error("the range [{}] is longer than the limit of {}", range, kLongestRange);
    for (std::uint64_t each = *low; each <= *high; ++each)
      numbers.push_back(formatted("{:0{}}", each, first.size()));
    require_room(numbers.size());
  }
  return numbers;
}

// Takes one item, such as r[1-2]n[01-16], and its separator off the front of `rest`.
std::vector<std::string> take_item(std::string_view& rest, std::string_view list, bool allows_suffix) {
  std::vector<std::string> names{""};
  for (bool has_range = false;; has_range = true) {
    // An equals sign means that a no-break space or a quote has joined the next key to the list.
    const std::size_t stop = std::min(rest.find_first_of("[]=, \t"), rest.size());
    const char mark = stop < rest.size() ? rest[stop] : ',';
    const std::size_t end = mark == '[' ? rest.find(']', stop) : stop;
    const std::string text(rest.substr(0, stop));
    if (mark == ']' || mark == '=' || end == std::string_view::npos) bad_list(list);
    if (names.back().size() + text.size() > kLongestName) bad_list(list);
    const std::string_view ranges = rest.substr(stop, end - stop);
    rest.remove_prefix(std::min(end + 1, rest.size()));
    for (std::string& name : names) name += text;
    if (mark != '[') {
      if (has_range && !text.empty() && !allows_suffix) {
        throw Error("'{}' has text after a range, which Slurm reads only from 23.11", list.substr(0, 60));
      }
      return names;
    }
    const std::vector<std::string> numbers = numbers_in(ranges.substr(1), list);
    require_room(names.size() * numbers.size());
    for (const std::string& start : std::exchange(names, {})) {
      for (const std::string& number : numbers) names.push_back(start + number);
    }
  }
}

}  // namespace

std::vector<std::string> expand_hosts(std::string_view list, std::size_t& total, bool allows_suffix) {
  std::vector<std::string> all;
  for (std::string_view rest = list; !rest.empty();) {
    std::vector<std::string> names = take_item(rest, list, allows_suffix);
    if (!names.front().empty()) std::ranges::move(names, std::back_inserter(all));
    require_room(total + all.size());
  }
  total += all.size();
  return all;
}

std::vector<std::string> expand_hosts(std::string_view list) {
  std::size_t total = 0;
  return expand_hosts(list, total);
}

std::optional<std::size_t> find_host(const std::string& list, const std::string& name) {
  const std::vector<std::string> names = expand_hosts(list);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<std::size_t>(found - names.begin());
}

std::string compress_hosts(const std::vector<std::string>& names) {
  auto* const list = slurm_hostlist_create(nullptr);
  if (list == nullptr) return join(names, ",");
  // The names are added one by one, since libslurm takes quadratic time to parse a whole list.
  for (const std::string& name : names) slurm_hostlist_push_host(list, name.c_str());
  void* text = slurm_hostlist_ranged_string_xmalloc(list);
  std::string ranged = static_cast<const char*>(text);
  slurm_xfree(&text);
  slurm_hostlist_destroy(list);
  return ranged;
}

std::string short_hostname() {
  std::array<char, kLongestName + 1> buffer{};
  gethostname(buffer.data(), kLongestName);
  const std::string_view name = buffer.data();
  return std::string(name.substr(0, name.find('.')));
}

}  // namespace pinfold
