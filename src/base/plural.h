// Sets of ids in a sentence, with grammar that fits one as well as many.
#pragma once

#include "base/text.h"

namespace pinfold {

// "CPU 7" or "CPUs 0-3".
std::string numbered(std::string_view noun, const auto& ids) {
  return formatted("{}{} {}", noun, ids.size() == 1 ? "" : "s", ids.list());
}

// "CPU 7 is" or "CPUs 0-3 are".
std::string numbered_is(std::string_view noun, const auto& ids) {
  return numbered(noun, ids) + (ids.size() == 1 ? " is" : " are");
}

}  // namespace pinfold
