// pinfold report, for people.
#pragma once

#include "command/history/summary.h"

namespace pinfold {

// GPU hours as bars, the jobs that fared badly, and what choose-cores would have given.
void print_overview(const Summary& summary);
// Each job, in the same sentences as --show-usage.
void print_stories(const Summary& summary);

}  // namespace pinfold
