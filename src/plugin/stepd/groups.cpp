#include "plugin/stepd/groups.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/files.h"

namespace pinfold {
namespace {

[[noreturn]] void missing(pinfold_controller controller) {
  throw NodeFault(
      "the {} cgroup controller is not available to slurmd: enable and delegate it, then restart slurmd",
      controller_name(controller));
}

Error outside(pid_t pid, const std::string& actual, const std::string& wanted) {
  return Error("process {} is in cgroup {}, outside {}", pid, actual, wanted);
}

}  // namespace

void Groups::create(const NodeConfig& config, const std::string& v1_step_group) {
  if (config.cgroup.constrain_cores) controllers_.push_back(PINFOLD_CPUSET);
  if (config.limits_memory()) controllers_.push_back(PINFOLD_MEMORY);
  if (config.cgroup.constrain_devices) controllers_.push_back(PINFOLD_DEVICES);
  for (const pinfold_controller controller : controllers_) {
    if (!host_.open_controller(controller)) missing(controller);
  }

  if (controllers_.empty()) return;

  // proctrack/cgroup has often made the v2 groups already, and removes them after the last hook.
  const std::string step_name = v1_step_group.substr(v1_step_group.rfind('/'));
  if (find_v2_groups(step_name)) return;
  for (const pinfold_controller controller : controllers_) {
    require(host_.create_groups(controller), "make the step's cgroups");
    created_.push_back(controller);
  }
  if (v1_) {
    step_ = v1_step_group;
    job_ = parent_of(step_);
  } else if (!find_v2_groups(step_name)) {
    throw outside(getpid(), Membership::of(getpid()).group(PINFOLD_CPUSET), "its step");
  }
}

// slurmstepd is in JOB/step_N/slurm, and the limits belong on its sibling.
bool Groups::find_v2_groups(const std::string& step_name) {
  const Membership own = Membership::of(getpid());
  v1_ = own.v1();
  if (v1_) return false;
  controllers_.resize(1);
  const std::string& group = own.group(PINFOLD_CPUSET);
  if (!group.ends_with(step_name + "/slurm")) return false;
  step_ = parent_of(group) + "/user";
  job_ = parent_of(parent_of(group));
  return true;
}

bool Groups::destroy() {
  bool all = true;
  for (const pinfold_controller controller : std::exchange(created_, {})) {
    all = host_.destroy_groups(controller) && all;
  }
  return all;
}

void Groups::explain_missing(pinfold_controller controller) const {
  if (v1_) return;
  const std::string available = ControlFile{controller, parent_of(job_), "cgroup.controllers"}.read();
  const auto names = split(available, " ");
  if (std::ranges::find(names, controller_name(controller)) == names.end()) missing(controller);
}

void Groups::enter() {
  if (v1_) admit(getpid());
}

void Groups::admit(pid_t pid) {
  if (controllers_.empty()) return;
  Membership place = Membership::of(pid);
  for (const pinfold_controller controller : controllers_) {
    if (place.inside(controller, step_)) continue;
    // On v2 Slurm reports success for a move that failed, so only the kernel's word counts.
    host_.move_to_step(controller, pid);
    place = Membership::of(pid);
    if (!place.inside(controller, step_)) throw outside(pid, place.group(controller), step_);
  }
}

bool Groups::in_common_group(pid_t pid) const {
  return !v1_ && !controllers_.empty() && Membership::of(pid).group(PINFOLD_CPUSET) == common_group();
}

void Groups::admit_task(pid_t pid, bool last) {
  if (tasks_.empty()) checks_at_once_ = !last && in_common_group(pid);
  tasks_.push_back(pid);
  if (!checks_at_once_) return admit(pid);
  if (!last) return;
  std::vector<std::string> members =
      ControlFile{controllers_.front(), common_group(), "cgroup.procs"}.lines();
  std::ranges::sort(members);
  for (const pid_t task : tasks_) {
    if (std::ranges::binary_search(members, std::to_string(task))) continue;
    // Too late to move it: that could undo the affinity that it has been given since.
    const Membership place = Membership::of(task);
    if (!place.inside(PINFOLD_CPUSET, step_)) throw outside(task, place.group(PINFOLD_CPUSET), step_);
  }
}

std::string Groups::task_group(unsigned task) const {
  return formatted("{}/task_{}", step_, host_.rank(task));
}

void Groups::admit_to_task_group(unsigned owner, pid_t pid) {
  if (controllers_.empty()) return;
  const pinfold_controller controller = controllers_.back();
  if (v1_) admit(pid);
  if (v1_ && controller != PINFOLD_DEVICES) return;  // the only v1 controller in which tasks differ
  host_.move_to_task(controller, owner, pid);
  const Membership place = Membership::of(pid);
  if (place.inside(controller, task_group(owner))) return;
  // Slurm has forgotten the common group that the process is still in, and would leave it behind.
  host_.move_to_step(controller, pid);
  throw outside(pid, place.group(controller), task_group(owner));
}

}  // namespace pinfold
