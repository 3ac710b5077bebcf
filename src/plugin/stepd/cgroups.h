// One step's cgroups, which Slurm makes, and the processes in them. Every method throws Error where the
// kernel is not seen to have done as asked.
#pragma once

#include <string>
#include <vector>

#include "base/ids.h"
#include "model/node_config.h"
#include "system/control_file.h"
#include "system/membership.h"

namespace pinfold {

class StepCgroups {
 public:
  StepCgroups(const pinfold_host& host, std::string mount_directory)
      : host_(host), mount_{std::move(mount_directory)} {}

  // Has Slurm make the job's and the step's cgroups, for the controllers that the config uses.
  void create(const NodeConfig& config, const pinfold_step& step, MountRoots roots);
  bool destroy();

  bool v1() const { return mount_.v1; }
  const std::string& mount_directory() const { return mount_.directory; }
  const std::string& job() const { return job_; }
  // Where the user's processes are.
  const std::string& step() const { return step_; }
  std::string cpuset_directory(const std::string& group) const;
  std::string task_group(unsigned task) const;
  ControlFile file(pinfold_controller controller, const std::string& group, const char* name) const {
    return {mount_, controller, group, name};
  }

  // On v2, the CPUs that the cgroups above leave to Slurm's jobs.
  CpuSet cpus_for_jobs() const;
  // After a failure on v2: throws NodeFault if the jobs' parent lacks the controller, as every step will.
  void explain_missing(pinfold_controller controller) const;

  // Moves a process into the step's cgroups, unless it is there.
  void admit(pid_t pid);
  // The same for each task of a step in turn. It may put off the check until `check_admitted`.
  void admit_task(pid_t pid, bool is_only_task);
  void check_admitted() const;
  // Moves a task into the cgroup that is named after `owner`.
  void admit_to_task_group(unsigned owner, pid_t pid);

 private:
  Membership membership_of(pid_t pid) const { return Membership::of(pid, roots_); }
  bool find_v2_groups(const std::string& step_name);
  // Where proctrack/cgroup puts all tasks on v2.
  std::string common_group() const { return step_ + "/task_special"; }

  const pinfold_host& host_;
  CgroupMount mount_;
  MountRoots roots_;
  std::vector<pinfold_controller> controllers_;  // on v2 only one, which stands for all
  std::vector<pinfold_controller> created_;
  std::string job_;
  std::string step_;
  bool is_first_task_ = true;
  std::vector<pid_t> expected_in_common_group_;
};

}  // namespace pinfold
