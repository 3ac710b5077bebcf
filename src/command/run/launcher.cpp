#include "command/run/launcher.h"

#include <unistd.h>

#include "command/process/processes.h"
#include "system/affinity.h"

namespace pinfold {

// Under srun the parent is slurmstepd, which has other CPUs than its tasks. The step's cpuset then stands in
// for the launcher's CPUs.
Launcher find_launcher(const std::optional<Worker>& worker) {
  Launcher launcher{to_cpus(widest_own_affinity())};
  pid_t ancestor = worker && worker->launcher == LauncherKind::srun ? 0 : getppid();
  while (ancestor > 0) {
    const auto process = read_process(ancestor);
    const auto environment = first_environment_of(ancestor);
    if (!process || !environment || process->is_daemon("slurmstepd")) break;
    ancestor = process->parent;
    const CpuSet cpus = CpuSet::parse(process->affinity);
    if (!launcher.environment) {
      if (worker && find_worker(environment->look_up()) == worker) continue;
      launcher = {cpus, environment};
    }
    if (cpus != launcher.cpus) break;
    launcher.tasks_environment = environment;
  }
  return launcher;
}

}  // namespace pinfold
