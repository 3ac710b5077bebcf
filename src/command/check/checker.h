// pinfold check
#pragma once

#include <string>
#include <vector>

#include "command/subject/subject.h"

namespace pinfold {

struct CheckResult {
  std::string node;
  Findings findings;
  std::vector<std::string> not_checked;
};

// The subject must have a site.
CheckResult check(const Subject& subject);

}  // namespace pinfold
