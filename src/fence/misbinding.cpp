// A step that a wrong Cores= in gres.conf has put on another socket than its devices.
#include "fence/parts.h"
#include "model/locality.h"

namespace pinfold {

std::optional<std::string> find_misbinding(const Node& node, const Grants& grants,
                                           const CoreSet& step_cores) {
  const Machine& machine = node.machine;
  const std::vector<GresDevice>& devices = node.devices;
  CoreSet wrongly_named;
  CpuSet near;
  std::vector<std::string> culprits;
  const GresDevice* example = nullptr;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    if (!grants[at]) continue;
    near |= socket_beside(machine, devices[at]);
    if (!devices[at].cores.meets(step_cores) || !cores_are_wrong(machine, devices[at])) continue;
    wrongly_named |= devices[at].cores;
    culprits.push_back(devices[at].path);
    example = &devices[at];
  }
  if (example == nullptr) return std::nullopt;
  const CoreSet stray = (step_cores & wrongly_named) - machine.cores_of(near);
  if (stray.empty()) return std::nullopt;
  return message(
      "cores {} (CPUs {}) are on another socket than {}, because gres.conf has Cores={} for {} where "
      "Cores={} is right",
      stray.list(), machine.cpus_of(stray).list(), join(culprits, ","), example->cores.list(), example->path,
      right_cores(machine, example->location.cpus).list());
}

void judge_misbinding(const Node& node, pinfold_gres_flag flag, Fence& fence) {
  const std::string& misbinding = fence.misbinding.value();
  if (flag == PINFOLD_NO_FLAG || flag == PINFOLD_DISABLE_BINDING) {
    fence.notes.push_back(misbinding);
    return;
  }
  const CoreSet for_jobs = node.machine.all_cores() - node.config.reservation.cores(node.machine);
  const char* excuse = nullptr;
  if (node.settings.enforce_binding_warns) excuse = "this site only warns";
  if (node.config.enforces_binding_by_default) excuse = "enforce-binding is this site's default";
  if (for_jobs.within(fence.allocation.job_cores)) excuse = "the job holds the whole node";
  if (flag == PINFOLD_NO_ANSWER) excuse = "slurmctld did not say whether the job enforces binding";
  if (excuse == nullptr) throw Error("--gres-flags=enforce-binding cannot be met: {}", misbinding);
  fence.warnings.push_back(message("{}. The step runs, as {}", misbinding, excuse));
}

}  // namespace pinfold
