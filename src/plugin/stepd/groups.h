// One step's cgroups, which Slurm makes, and the processes in them. Every method throws Error where the
// kernel is not seen to have done as asked.
#pragma once

#include <string>
#include <vector>

#include "plugin/host/host.h"
#include "system/control_file.h"

namespace pinfold {

class Groups {
 public:
  explicit Groups(const pinfold_host& host) : host_(host) {}

  // Has Slurm make the job's and the step's groups for the controllers that the config uses.
  void create(const NodeConfig& config, const std::string& v1_step_group);
  bool destroy();

  bool v1() const { return v1_; }
  const std::string& job() const { return job_; }
  // Where the user's processes are.
  const std::string& step() const { return step_; }
  std::string task_group(unsigned task) const;

  // After a failure on v2: throws NodeFault if the jobs' parent lacks the controller, as every step will.
  void explain_missing(pinfold_controller controller) const;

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

 private:
  bool find_v2_groups(const std::string& step_name);
  std::string common_group() const { return step_ + "/task_special"; }

  const pinfold_host& host_;
  std::vector<pinfold_controller> controllers_;  // one on v2, where it stands for all
  std::vector<pinfold_controller> created_;
  bool v1_ = false;
  std::string job_;
  std::string step_;
  bool checks_at_once_ = false;
  std::vector<pid_t> tasks_;
};

}  // namespace pinfold
