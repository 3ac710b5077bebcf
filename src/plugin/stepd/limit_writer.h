// Writes a Fence's limits to the step's cgroups, and reads them back. Every method throws Error where the
// kernel is not seen to have done as asked.
#pragma once

#include <string>

#include "fence/fence.h"
#include "plugin/stepd/cgroups.h"

namespace pinfold {

class LimitWriter {
 public:
  LimitWriter(const pinfold_host& host, const StepCgroups& cgroups) : host_(host), cgroups_(cgroups) {}

  void write_cpusets(const JobAndStep<CpuSet>& cpus) const;
  void write_memory(const JobAndStep<pinfold_memory_limits>& limits) const;
  // The kernel does not show a filter, so each task tries it out before it starts.
  void load_filter(pinfold_level level, unsigned task, const DeviceFilter& filter) const;

 private:
  // Returns the memory nodes of Slurm's top cpuset.
  std::string admit_gpu_memory(const std::string& top) const;
  void prepare_v1_cpusets(const CpuSet& job) const;
  void check_cpuset(const std::string& group, const CpuSet& cpus) const;
  void write_memory(pinfold_level level, const std::string& group, const pinfold_memory_limits& limits) const;

  const pinfold_host& host_;
  const StepCgroups& cgroups_;
};

}  // namespace pinfold
