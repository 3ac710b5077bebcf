// Gathers what Slurm and the node know of a step, and has it planned. Nothing here changes a cgroup.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/binding.h"
#include "plugin/host/host.h"
#include "system/survey.h"

namespace pinfold {

struct Launch {
  // Throws Error where the step must not run.
  Launch(const pinfold_host& host, const pinfold_node& node, const pinfold_step& step);

  Grants task_grants(const pinfold_host& host, unsigned task) const;

  NodeConfig config;
  Survey survey;  // its topology has moved into `machine`
  Machine machine;
  std::vector<DeviceId> known_ids;  // the devices' numbers as slurmd found them
  std::vector<GresDevice> devices;  // with today's numbers
  Locality locality;
  Grants job_grants;
  Grants step_grants;
  Request request;
  CpuPlan cpus;

 private:
  void bind(const pinfold_host& host, const pinfold_node& node, const pinfold_step& step);
  std::optional<std::vector<CpuSet>> pairing(const pinfold_host& host, const pinfold_step& step) const;
};

}  // namespace pinfold
