// What the processes above this one have.
#pragma once

#include "base/ids.h"
#include "place/ranks.h"
#include "system/environment.h"

namespace pinfold {

// The environments are absent under srun, and where the launcher is out of sight.
struct Launcher {
  CpuSet cpus;  // what a worker has unless someone has bound it
  std::optional<ProcessEnvironment> environment{};
  // The environment of the outermost ancestor with the same CPUs, such as the batch script. Its variables say
  // which GPUs those CPUs belong with.
  std::optional<ProcessEnvironment> tasks_environment{};
};

// The nearest ancestor that did not start as this same worker. Those between are wrappers.
Launcher find_launcher(const std::optional<Worker>& worker);

}  // namespace pinfold
