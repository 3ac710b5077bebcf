// pinfold check
#pragma once

#include <string>
#include <vector>

#include "subject.h"

namespace pinfold {

struct PlacedFinding {
  Finding finding;
  std::string file;
  std::size_t line = 0;
  std::vector<std::string> corrected;  // to stand in place of that line; none where the remedy is an action
};

struct CheckResult {
  std::string node;
  std::vector<PlacedFinding> findings;
  std::vector<std::string> not_checked;
};

// The subject must have a site.
CheckResult check(const Subject& subject);

// `drained` is whether this run drained the node.
void print_check(const CheckResult& result, bool drained, bool as_json);

}  // namespace pinfold
