// A step's life in slurmstepd, from its plan to its last cgroup. Methods throw Error.
#pragma once

#include <map>
#include <optional>

#include "plugin/stepd/fence.h"
#include "plugin/stepd/launch.h"
#include "plugin/stepd/oom_watch.h"
#include "plugin/stepd/report.h"
#include "plugin/task/proof.h"
#include "plugin/task/verdict.h"

namespace pinfold {

class Step {
 public:
  Step(const pinfold_host& host, const pinfold_node& node, const pinfold_step& step);

  void prepare(const pinfold_node& node, const pinfold_step& step);
  void place(unsigned task, pid_t pid);
  void fence_devices(unsigned task);
  void adopt(pid_t pid);
  void shrink_memory(std::uint64_t job_mib, std::uint64_t step_mib);
  bool ended_in_oom(unsigned task, bool failed) { return oom_.ended_in_oom(task, failed); }
  bool finish();

  // Logs the cause, drains the node for a NodeFault, and keeps every task from starting.
  void refuse(const std::exception& cause);
  bool refused() const { return refused_; }

  // In the task's own process.
  bool may_start(unsigned task);

  const pinfold_host& host() const { return host_; }

 private:
  Launch& launch();
  void limit_devices(pinfold_level level, unsigned task, const Grants& grants, const Grants* outer);

  const pinfold_host& host_;
  const unsigned tasks_;
  const bool devices_per_task_;
  const bool groups_per_task_;
  const bool shows_binding_;
  const bool placement_known_;
  bool shares_groups_;
  std::uint64_t job_memory_mib_;
  std::uint64_t step_memory_mib_;

  std::optional<Launch> launch_;
  std::optional<Verdict> verdict_;
  KernelMask allowed_cpus_{};
  Groups groups_;
  Fence fence_;
  OomWatch oom_;
  Report report_;
  std::map<Grants, unsigned> group_owners_;
  const std::pair<const Grants, unsigned>* last_group_ = nullptr;
  bool refused_ = false;
};

}  // namespace pinfold
