// Slurm's releases, between text and major << 16 | minor << 8 | micro.
#pragma once

#include <string>

namespace pinfold {

constexpr unsigned release_number(unsigned major, unsigned minor, unsigned micro = 0) {
  return major << 16U | minor << 8U | micro;
}

std::string release_text(unsigned version);
// "24.11", without the third number.
std::string series_text(unsigned version);
// Without a third number it is the latest of its series.
unsigned parse_release(const std::string& text);

}  // namespace pinfold
