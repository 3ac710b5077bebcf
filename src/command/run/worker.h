// Which of a launcher's workers on this node this process is, and what the launcher had.
#pragma once

#include <optional>

#include "base/ids.h"
#include "command/run/environment.h"

namespace pinfold {

enum class LauncherKind { torch, mpirun, srun };

struct Worker {
  LauncherKind launcher = LauncherKind::srun;
  const char* rank_variable = "";
  unsigned rank = 0;
  unsigned count = 1;
};

// By the innermost launcher that has left its variables. Throws Error where there is none, or they are wrong.
Worker find_worker(const Environment& environment);

struct Launcher {
  CpuSet cpus;                             // what a worker has unless someone has bound it
  std::optional<Environment> environment;  // nothing for srun, and for a launcher that is out of sight
};

Launcher find_launcher(const Worker& worker);

}  // namespace pinfold
