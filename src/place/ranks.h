// Which of a launcher's workers on this node a process is, by its variables.
#pragma once

#include <optional>

#include "place/variables.h"

namespace pinfold {

enum class LauncherKind { torch, lightning, mpirun, srun };

struct Worker {
  LauncherKind launcher = LauncherKind::srun;
  unsigned rank = 0;
  std::optional<unsigned> count;  // Lightning does not always tell

  bool operator==(const Worker&) const = default;
};

// By the innermost launcher that has left its variables. Throws Error where they make no sense.
std::optional<Worker> find_worker(const LookUpVariable& look_up);

// Whether an argument of this command names torchrun, mpirun or the like. The list ends in a null.
bool names_a_launcher(const char* const* command);

}  // namespace pinfold
