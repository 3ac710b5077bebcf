// Every code of `check` and `audit`, with what `pinfold explain` says of it.
#pragma once

#include <span>
#include <string_view>

namespace pinfold {

struct Explanation {
  std::string_view code;
  const char* cause;
  const char* effect;
  const char* remedy;
  bool is_node_fault = false;  // `check --node-faults` drains for it
};

std::span<const Explanation> catalog();

// Throws Error for a code that does not exist.
const Explanation& explanation_of(std::string_view code);

}  // namespace pinfold
