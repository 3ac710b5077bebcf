#include "plugin/stepd/cgroups.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/files.h"
#include "plugin/host/host.h"
#include "system/root.h"

namespace pinfold {
namespace {

NodeFault missing(pinfold_controller controller) {
  return NodeFault(
      "the {} cgroup controller is not available to slurmd: enable and delegate it, then restart slurmd",
      controller_name(controller));
}

Error outside(pid_t pid, const std::string& actual, const std::string& wanted) {
  return Error("process {} is in cgroup {}, outside {}", pid, actual, wanted);
}

}  // namespace

void StepCgroups::create(const NodeConfig& config, const pinfold_step& step, MountRoots roots) {
  roots_ = std::move(roots);
  if (config.cgroup.constrain_cores) controllers_.push_back(PINFOLD_CPUSET);
  if (config.limits_memory()) controllers_.push_back(PINFOLD_MEMORY);
  if (config.cgroup.constrain_devices) controllers_.push_back(PINFOLD_DEVICES);
  if (controllers_.empty()) return;
  for (const pinfold_controller controller : controllers_) {
    if (host_.open_controller(controller)) continue;
    // On v1 that call also makes a cgroup, which can fail for a passing reason.
    const std::string v1_file =
        formatted("{}/{}/cgroup.procs", rooted(mount_.directory), controller_name(controller));
    if (access(v1_file.c_str(), F_OK) == 0) throw slurm_could_not("make the step's cgroups");
    throw missing(controller);
  }

  // proctrack/cgroup has often made the v2 groups already, and removes them after the last hook.
  const std::string step_name = std::string("/step_") + step.id;
  if (find_v2_groups(step_name)) return;
  for (const pinfold_controller controller : controllers_) {
    if (!host_.create_groups(controller)) throw slurm_could_not("make the step's cgroups");
    created_.push_back(controller);
  }
  if (v1()) {
    job_ = step.v1_job_cgroup;
    step_ = job_ + step_name;
  } else if (!find_v2_groups(step_name)) {
    throw outside(getpid(), membership_of(getpid()).group(PINFOLD_CPUSET), "its step");
  }
}

// Once the groups exist, slurmstepd is in JOB/step_N/slurm, and the limits belong on JOB/step_N/user.
bool StepCgroups::find_v2_groups(const std::string& step_name) {
  const Membership own = membership_of(getpid());
  mount_.v1 = own.v1();
  if (v1()) return false;
  controllers_.resize(1);
  const std::string& group = own.group(PINFOLD_CPUSET);
  if (!group.ends_with(step_name + "/slurm")) return false;
  step_ = parent_of(group) + "/user";
  job_ = parent_of(parent_of(group));
  return true;
}

bool StepCgroups::destroy() {
  bool all = true;
  for (const pinfold_controller controller : std::exchange(created_, {})) {
    if (!host_.destroy_groups(controller)) all = false;
  }
  return all;
}

std::string StepCgroups::cpuset_directory(const std::string& group) const {
  return rooted(mount_.directory) + (v1() ? "/cpuset" : "") + group;
}

std::string StepCgroups::task_group(unsigned task) const {
  return formatted("{}/task_{}", step_, host_.rank(task));
}

CpuSet StepCgroups::cpus_for_jobs() const {
  try {
    return CpuSet::parse(file(PINFOLD_CPUSET, parent_of(job_), "cpuset.cpus.effective").read());
  } catch (const Error&) {
    explain_missing(PINFOLD_CPUSET);
    throw;
  }
}

void StepCgroups::explain_missing(pinfold_controller controller) const {
  if (v1()) return;
  const std::string available = file(controller, parent_of(job_), "cgroup.controllers").read();
  const auto names = split(available, " ");
  if (std::ranges::find(names, controller_name(controller)) == names.end()) throw missing(controller);
}

void StepCgroups::admit(pid_t pid) {
  if (controllers_.empty()) return;
  Membership membership = membership_of(pid);
  for (const pinfold_controller controller : controllers_) {
    if (membership.inside(controller, step_)) continue;
    // On v2 Slurm reports success for a move that failed, so the result is read from /proc.
    host_.move_to_step(controller, pid);
    membership = membership_of(pid);
    if (!membership.inside(controller, step_)) throw outside(pid, membership.group(controller), step_);
  }
}

// If Slurm has put the first task into the common group, it will put all there. One read of that group's
// members is then much cheaper than one of /proc/PID/cgroup for each task.
void StepCgroups::admit_task(pid_t pid, bool is_only_task) {
  if (controllers_.empty()) return;
  bool in_common_group = !expected_in_common_group_.empty();
  if (std::exchange(is_first_task_, false) && !is_only_task && !v1()) {
    in_common_group = membership_of(pid).group(PINFOLD_CPUSET) == common_group();
  }
  if (in_common_group) {
    expected_in_common_group_.push_back(pid);
  } else {
    admit(pid);
  }
}

void StepCgroups::check_admitted() const {
  if (expected_in_common_group_.empty()) return;
  const std::string listed = file(controllers_.front(), common_group(), "cgroup.procs").read_all();
  std::vector<std::string_view> members = split(listed, "\n");
  std::ranges::sort(members);
  for (const pid_t pid : expected_in_common_group_) {
    if (std::ranges::binary_search(members, std::string_view(std::to_string(pid)))) continue;
    // It is too late to move the task: that could undo the affinity that it has been given since.
    const Membership membership = membership_of(pid);
    if (!membership.inside(PINFOLD_CPUSET, step_))
      throw outside(pid, membership.group(PINFOLD_CPUSET), step_);
  }
}

void StepCgroups::admit_to_task_group(unsigned owner, pid_t pid) {
  if (controllers_.empty()) return;
  const pinfold_controller controller = controllers_.back();
  if (v1()) {
    admit(pid);
    if (controller != PINFOLD_DEVICES) return;  // the only v1 controller in which tasks differ
  }
  host_.move_to_task(controller, owner, pid);
  const std::string wanted = task_group(owner);
  const Membership membership = membership_of(pid);
  if (membership.inside(controller, wanted)) return;
  // The move failed, but Slurm has already forgotten the common group, which the process is still in. This
  // call reminds Slurm, so that it removes that group at the step's end.
  host_.move_to_step(controller, pid);
  throw outside(pid, membership.group(controller), wanted);
}

}  // namespace pinfold
