#include "plan/misbinding.h"

#include "model/locality.h"

namespace pinfold {

std::optional<std::string> find_misbinding(const Machine& machine, std::span<const GresDevice> devices,
                                           const Grants& grants, const CoreSet& step_cores) {
  CoreSet wrongly_named;
  CpuSet near;
  std::vector<std::string> culprits;
  const GresDevice* example = nullptr;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    if (!grants[at]) continue;
    near |= machine.topology().packages_of(cpus_beside(machine, devices[at]));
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

std::optional<std::string> judge_misbinding(const std::string& misbinding, pinfold_gres_flag flag,
                                            const NodeConfig& config, const pinfold_options& options,
                                            bool holds_whole_node) {
  if (flag == PINFOLD_NO_FLAG || flag == PINFOLD_DISABLE_BINDING) return std::nullopt;
  const char* excuse = nullptr;
  if (options.enforce_binding_warns) excuse = "this site only warns";
  if (config.enforces_binding_by_default) excuse = "enforce-binding is this site's default";
  if (holds_whole_node) excuse = "the job holds the whole node";
  if (flag == PINFOLD_NO_ANSWER) excuse = "slurmctld did not say whether the job enforces binding";
  if (excuse == nullptr) throw Error("--gres-flags=enforce-binding cannot be met: {}", misbinding);
  return message("{}. The step runs, as {}", misbinding, excuse);
}

}  // namespace pinfold
