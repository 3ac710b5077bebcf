// A finding of `check`, as text and as JSON.
#pragma once

#include "command/verbs/output.h"
#include "rules/finding.h"

namespace pinfold {

Json finding_json(const Finding& finding);

// Its first line, which names the nodes where there are any.
void print_finding(const Finding& finding, const std::string& nodes = "");
// The lines below that.
void print_remedy(const Finding& finding);

Tint tint_of(Severity severity);

}  // namespace pinfold
