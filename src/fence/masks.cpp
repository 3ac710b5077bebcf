#include "fence/masks.h"

#include <algorithm>

namespace pinfold {
namespace {

// map_cpu takes a CPU's number in decimal or in hexadecimal.
CpuSet parse_cpu(std::string_view text) {
  const auto hexadecimal =
      text.starts_with("0x") ? to_number<std::uint16_t>(text.substr(2), 16) : std::nullopt;
  return CpuSet::parse(hexadecimal ? std::to_string(*hexadecimal) : text);
}

}  // namespace

std::vector<CpuSet> parse_masks(pinfold_cpu_bind kind, std::string_view text) {
  std::vector<CpuSet> masks;
  if (kind != PINFOLD_BIND_MASKS && kind != PINFOLD_BIND_CPUS) return masks;
  try {
    for (const std::string_view item : split(text, ",")) {
      masks.push_back(kind == PINFOLD_BIND_MASKS ? CpuSet::parse_mask(item) : parse_cpu(item));
    }
  } catch (const Error&) {
    masks.clear();  // the cpuset still confines whatever task/affinity makes of the text
  }
  return masks;
}

std::string print_masks(std::span<const CpuSet> masks) {
  std::vector<std::string> texts(masks.size());
  std::ranges::transform(masks, texts.begin(), &CpuSet::mask);
  return join(texts, ",");
}

}  // namespace pinfold
