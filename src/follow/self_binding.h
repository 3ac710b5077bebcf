// Processes that are about to choose their own CPUs. numactl fails if it is asked for a CPU outside the mask
// that it inherits, so they must not be narrowed first.
#pragma once

#include <sys/types.h>

#include <span>
#include <string_view>

namespace pinfold {

// Whether this command, or the script of this shell, names numactl or `pinfold run`.
bool may_bind_itself(pid_t pid, std::span<const std::string_view> command);

}  // namespace pinfold
