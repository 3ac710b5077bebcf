// Writes a plan's limits to a step's cgroups and reads them back. Every method throws Error where the
// kernel is not seen to have done as asked.
#pragma once

#include <span>
#include <string>

#include "plugin/stepd/groups.h"

namespace pinfold {

class Fence {
 public:
  Fence(const pinfold_host& host, const Groups& groups) : host_(host), groups_(groups) {}

  // Returns the step's CPUs, which a parent group may have narrowed.
  CpuSet limit_cpus(const CpuSet& job, const CpuSet& step) const;
  void limit_memory(pinfold_level level, const pinfold_memory_limits& limits) const;
  // `outer` are the rules of the level above, which a group without rules of its own inherits.
  void limit_devices(pinfold_level level, unsigned task, std::span<const DeviceRule> rules,
                     std::span<const DeviceRule> outer) const;

 private:
  void repair_v1_parents(const CpuSet& job) const;
  CpuSet read_back_cpus(const std::string& group, const CpuSet& cpus) const;

  const pinfold_host& host_;
  const Groups& groups_;
};

}  // namespace pinfold
