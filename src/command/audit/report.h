// An audit as JSON, which docs/audit.md describes. The table for people is drawn from it.
#pragma once

#include <string>

#include "command/audit/audit.h"
#include "command/target/json.h"

namespace pinfold {

// `wanted` is empty for all jobs, or names one as Slurm does: 12, 12_3 or 12+1. Throws Error where it is not
// here.
Json audit_report(const Audit& audit, const std::string& wanted);

}  // namespace pinfold
