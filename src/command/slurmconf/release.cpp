#include "command/slurmconf/release.h"

#include <algorithm>

#include "base/text.h"

namespace pinfold {

std::string release_text(unsigned version) {
  return formatted("{}.{:02}.{}", version >> 16U, version >> 8U & 255U, version & 255U);
}

// Without a third number it is the latest of its series.
unsigned parse_release(const std::string& text) {
  auto parts = split(text, ".");
  if (parts.size() == 2) parts.emplace_back("99");
  parts.resize(std::max<std::size_t>(3, parts.size()));
  unsigned version = 0;
  for (const std::string_view part : parts) {
    const auto value = to_number<std::uint8_t>(part);
    if (!value || parts.size() > 3) throw Error("'{}' is not a release of Slurm such as 24.11", text);
    version = version << 8U | *value;
  }
  return version;
}

}  // namespace pinfold
