#include "coremap/core_map.h"

#include <algorithm>
#include <map>

namespace pinfold {

CorePairs identity_pairs(const CoreSet& cores) {
  CorePairs pairs;
  for (const Core core : cores) pairs.push_back({core, core});
  return pairs;
}

CorePairs pairs_between(const CoreSet& abstract, const CoreSet& real) {
  if (real.size() < abstract.size())
    throw Error("the job's cpuset has cores {}, which are too few for its cores {}", real.list(),
                abstract.list());
  CorePairs pairs = identity_pairs(abstract);
  const CoreSet others = real - abstract;
  auto other = others.begin();
  for (CorePair& pair : pairs) {
    if (real.has(pair.abstract)) continue;
    pair.real = *other;
    ++other;
  }
  return pairs;
}

CoreSet abstract_cores(const CorePairs& pairs) {
  CoreSet cores;
  for (const CorePair& pair : pairs) cores.add(pair.abstract);
  return cores;
}

CoreSet real_cores(const CorePairs& pairs) {
  CoreSet cores;
  for (const CorePair& pair : pairs) cores.add(pair.real);
  return cores;
}

Core real_core(const CorePairs& pairs, Core abstract) {
  const auto found = std::ranges::lower_bound(pairs, abstract, {}, &CorePair::abstract);
  return found != pairs.end() && found->abstract == abstract ? found->real : abstract;
}

CoreSet real_cores(const CorePairs& pairs, const CoreSet& abstract) {
  CoreSet cores;
  for (const Core core : abstract) cores.add(real_core(pairs, core));
  return cores;
}

bool is_identity(const CorePairs& pairs) {
  return std::ranges::all_of(pairs, [](const CorePair& pair) { return pair.abstract == pair.real; });
}

std::string pairs_text(const CorePairs& pairs) {
  const auto continues = [&](std::size_t at) {
    return number(pairs[at].abstract) == number(pairs[at - 1].abstract) + 1 &&
           number(pairs[at].real) == number(pairs[at - 1].real) + 1;
  };
  std::string text;
  for (std::size_t first = 0, end = 1; first < pairs.size(); first = end++) {
    while (end < pairs.size() && continues(end)) ++end;
    if (first > 0) text += ',';
    text += std::to_string(number(pairs[first].abstract));
    if (end - first > 1) text.append("-").append(std::to_string(number(pairs[end - 1].abstract)));
    text.append(">").append(std::to_string(number(pairs[first].real)));
  }
  return text.empty() ? "-" : text;
}

CorePairs parse_pairs(std::string_view text) {
  CorePairs pairs;
  if (text == "-") return pairs;
  for (const std::string_view run : split(text, ",")) {
    const std::size_t arrow = run.find('>');
    const std::string_view range = run.substr(0, arrow);
    const auto first = to_number<std::uint16_t>(range.substr(0, range.find('-')));
    const auto last = to_number<std::uint16_t>(range.substr(range.find('-') + 1));
    const auto real = to_number<std::uint16_t>(run.substr(arrow + 1));
    const bool rises = first && last >= first && (pairs.empty() || number(pairs.back().abstract) < *first);
    if (arrow == std::string_view::npos || !rises || !last || !real) {
      throw Error("'{}' is not a range of cores", run.substr(0, 40));
    }
    for (unsigned core = *first; core <= *last; ++core) {
      pairs.push_back({Core{core}, Core{core - *first + *real}});
    }
  }
  return pairs;
}

std::vector<CpuSet> translate_masks(const Machine& machine, std::span<const CpuSet> masks,
                                    const CoreSet& step, const CorePairs& shown, const CorePairs& real) {
  std::map<Cpu, Cpu> destinations;
  for (const Core core : step) {
    const std::span<const Cpu> from = machine.cpus_of(real_core(shown, core));
    const std::span<const Cpu> to = machine.cpus_of(real_core(real, core));
    for (std::size_t thread = 0; thread < from.size() && thread < to.size(); ++thread)
      destinations.emplace(from[thread], to[thread]);
  }
  std::vector<CpuSet> translated;
  for (const CpuSet& mask : masks) {
    CpuSet& cpus = translated.emplace_back();
    for (const Cpu cpu : mask) {
      if (const auto found = destinations.find(cpu); found != destinations.end()) cpus.add(found->second);
    }
    if (cpus.empty()) cpus = machine.cpus_of(real_cores(real, step));
  }
  return translated;
}

}  // namespace pinfold
