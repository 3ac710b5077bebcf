#include "command/jobs/cgroup_values.h"

#include <unistd.h>

#include <algorithm>

#include "base/files.h"

namespace pinfold {

const std::optional<std::string>& CgroupValues::value(const Membership& membership,
                                                      pinfold_controller controller, const std::string& group,
                                                      const char* file) {
  const std::string hierarchy =
      membership.v1() ? formatted("{}/{}", root_, controller_name(controller)) : root_;
  const auto [entry, is_new] = values_.try_emplace(formatted("{}{}/{}", hierarchy, group, file));
  try {
    if (is_new) entry->second = read_if_present(entry->first);
  } catch (const Error&) {
    entry->second.reset();  // the step has just ended
  }
  return entry->second;
}

// On v2, a group in which the controller is not enabled has no such file. The nearest group above that has
// one limits it.
std::optional<CpuSet> CgroupValues::cpus(const Membership& membership) {
  const char* file = membership.v1() ? "cpuset.effective_cpus" : "cpuset.cpus.effective";
  for (std::string group = membership.group(PINFOLD_CPUSET);; group = parent_of(group)) {
    if (const auto& list = value(membership, PINFOLD_CPUSET, group, file)) return CpuSet::parse(*list);
    if (group.empty()) return std::nullopt;
  }
}

std::optional<std::uint64_t> CgroupValues::memory_limit(const Membership& membership) {
  constexpr std::uint64_t kV1Unlimited = std::uint64_t{1} << 62U;  // and above; v2 says "max"
  const char* file = membership.v1() ? "memory.limit_in_bytes" : "memory.max";
  std::optional<std::uint64_t> tightest;
  for (std::string group = membership.group(PINFOLD_MEMORY);; group = parent_of(group)) {
    if (const auto& text = value(membership, PINFOLD_MEMORY, group, file)) {
      std::uint64_t limit = to_number<std::uint64_t>(*text).value_or(kNoLimit);
      if (limit >= kV1Unlimited) limit = kNoLimit;
      tightest = std::min(tightest.value_or(kNoLimit), limit);
    }
    if (group.empty()) return tightest;
  }
}

std::uint64_t CgroupValues::reclaims_at_limit(const Membership& membership) {
  const bool v1 = membership.v1();
  for (std::string group = membership.group(PINFOLD_MEMORY); !group.empty(); group = parent_of(group)) {
    const auto text_of = [&](const char* file) {
      return value(membership, PINFOLD_MEMORY, group, file).value_or("");
    };
    const auto number_in = [](const std::string& text) { return to_number<std::uint64_t>(text).value_or(0); };
    const std::uint64_t limit = number_in(text_of(v1 ? "memory.limit_in_bytes" : "memory.max"));
    if (limit == 0 || number_in(text_of(v1 ? "memory.usage_in_bytes" : "memory.current")) < limit / 10 * 9)
      continue;
    const std::uint64_t reclaims =
        v1 ? number_in(text_of("memory.failcnt")) + number_in(text_of("memory.memsw.failcnt"))
           : number_in(value_after(text_of("memory.events"), "max ").value_or(""));
    if (reclaims > 0) return reclaims;
  }
  return 0;
}

// /proc/PID/numa_maps would be finer, but walks the page tables, which stalls a large job for seconds.
// v1 has "hierarchical_anon=9 N0=5 N1=4" in pages, and v2 "anon N0=20480 N1=16384" in bytes.
BytesByNumaNode CgroupValues::step_memory(const Membership& membership) {
  const std::string& group = membership.group(PINFOLD_MEMORY);
  const std::size_t step_start = group.find("/step_");
  if (step_start == std::string::npos) return {};
  const std::string step_group = group.substr(0, group.find('/', step_start + 1));
  const std::string table = value(membership, PINFOLD_MEMORY, step_group, "memory.numa_stat").value_or("");
  const std::string row = value_after(table, membership.v1() ? "hierarchical_anon=" : "anon ").value_or("");
  const std::uint64_t unit = membership.v1() ? static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE)) : 1;

  BytesByNumaNode bytes;
  for (const std::string_view field : split(row, " ")) {
    const std::vector<std::string_view> parts = split(field, "N=");
    if (parts.size() != 2) continue;
    bytes[to_number<unsigned>(parts[0]).value_or(0)] = to_number<std::uint64_t>(parts[1]).value_or(0) * unit;
  }
  return bytes;
}

}  // namespace pinfold
