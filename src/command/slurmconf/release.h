// Slurm's releases, between text and major << 16 | minor << 8 | micro.
#pragma once

#include <string>

namespace pinfold {

std::string release_text(unsigned version);
unsigned parse_release(const std::string& text);

}  // namespace pinfold
