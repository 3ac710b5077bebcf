#include "coremap/core_map.h"

#include <algorithm>

namespace pinfold {

CorePairs identity_pairs(const CoreSet& cores) { return CoreMap().pairs(cores); }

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

CoreSet real_cores(const CorePairs& pairs, const CoreSet& abstract) {
  CoreSet cores = abstract - abstract_cores(pairs);
  for (const CorePair& pair : pairs) {
    if (abstract.has(pair.abstract)) cores.add(pair.real);
  }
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

CoreMap::CoreMap(unsigned size) : real_(size) {
  for (unsigned core = 0; core < size; ++core) real_[core] = Core{core};
  abstract_ = real_;
}

CorePairs CoreMap::pairs(const CoreSet& abstract) const {
  CorePairs pairs;
  for (const Core core : abstract) pairs.push_back({core, real(core)});
  return pairs;
}

void CoreMap::swap_in(CorePair pair) {
  if (number(pair.abstract) >= size() || number(pair.real) >= size()) return;
  const CorePair displaced{abstract(pair.real), real(pair.abstract)};
  for (const CorePair& each : {displaced, pair}) {
    real_[number(each.abstract)] = each.real;
    abstract_[number(each.real)] = each.abstract;
  }
}

}  // namespace pinfold
