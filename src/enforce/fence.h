// One step's cgroups: writes a plan to them and reads it back. Every method throws Error where the
// kernel is not seen to have done as asked.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "host.h"
#include "pinfold/cgroups.h"

namespace pinfold {

class Fence {
 public:
  explicit Fence(const pinfold_host& host) : host_(host) {}

  // Has Slurm make the job's and the step's groups for the controllers that the config uses.
  void create(const NodeConfig& config, const std::string& v1_step_group);
  bool destroy();

  // Returns the step's CPUs, which a parent group may have narrowed.
  CpuSet limit_cpus(const CpuSet& job, const CpuSet& step);
  void limit_memory(pinfold_level level, const pinfold_memory_limits& limits);
  // `outer` are the rules of the level above, which a group without rules of its own inherits.
  void limit_devices(pinfold_level level, unsigned task, std::span<const DeviceRule> rules,
                     std::span<const DeviceRule> outer) const;

  // On v1 tasks inherit slurmstepd's groups, so it joins them. On v2 it has a group of its own.
  void enter();
  // Moves a process into the step's groups, unless it is there.
  void admit(pid_t pid);
  // The same for each task in turn. Where Slurm has put the first into a group for all of them, one look
  // at that group, after the last, stands for a look at each.
  void admit_task(pid_t pid, bool last);
  void admit_to_task_group(unsigned owner, pid_t pid);
  // Whether Slurm has left this task in the group for all of them, so that nothing accounts by group.
  bool in_common_group(pid_t pid) const;

  // The kills so far that concern this task, without ending Slurm's own count.
  std::uint64_t oom_kills(unsigned task) const;

 private:
  bool find_v2_groups(const std::string& step_name);
  void repair_v1_parents(const CpuSet& job);
  CpuSet set_cpus(const std::string& group, const CpuSet& cpus) const;
  void explain_missing(pinfold_controller controller) const;
  std::string task_group(unsigned task) const;
  std::string common_group() const { return step_ + "/task_special"; }

  const pinfold_host& host_;
  std::vector<pinfold_controller> controllers_;  // one on v2, where it stands for all
  std::vector<pinfold_controller> created_;
  bool v1_ = false;
  std::string job_;
  std::string step_;  // where the user's processes are
  bool checks_at_once_ = false;
  std::vector<pid_t> tasks_;
};

}  // namespace pinfold
