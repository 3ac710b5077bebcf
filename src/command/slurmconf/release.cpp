#include "command/slurmconf/release.h"

#include "base/text.h"

namespace pinfold {

std::string series_text(unsigned version) {
  return formatted("{}.{:02}", version >> 16U, version >> 8U & 255U);
}

std::string release_text(unsigned version) {
  return formatted("{}.{}", series_text(version), version & 255U);
}

unsigned parse_release(const std::string& text) {
  auto parts = split(text, ".");
  if (parts.size() == 2) parts.emplace_back("99");
  if (parts.size() == 3) {
    const auto major = to_number<std::uint8_t>(parts[0]);
    const auto minor = to_number<std::uint8_t>(parts[1]);
    const auto micro = to_number<std::uint8_t>(parts[2]);
    if (major && minor && micro) return release_number(*major, *minor, *micro);
  }
  throw Error("'{}' is not a release of Slurm such as 24.11", text);
}

}  // namespace pinfold
