// Converts a release of Slurm between its text and its number, major << 16 | minor << 8 | micro.
#pragma once

#include <string>

namespace pinfold {

constexpr unsigned release_number(unsigned major, unsigned minor, unsigned micro = 0) {
  return major << 16U | minor << 8U | micro;
}

std::string release_text(unsigned version);
// "24.11", without the third number.
std::string series_text(unsigned version);
// "24.11" means the latest release of that series. Throws Error for text that is not a release.
unsigned parse_release(const std::string& text);

}  // namespace pinfold
