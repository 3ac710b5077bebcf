#include "fence.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "pinfold/files.h"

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

void require(bool done, std::string_view what) {
  if (!done) throw Error("Slurm could not {}; slurmd's log has its error", what);
}

// The kernel rounds a limit down to whole pages.
void expect_limit(const std::string& group, const char* file, std::uint64_t wanted,
                  std::optional<std::uint64_t> or_else = std::nullopt) {
  const std::uint64_t actual = ControlFile{PINFOLD_MEMORY, group, file}.read_number();
  const auto holds = [&](std::uint64_t limit) {
    return actual <= limit && limit - actual < static_cast<std::uint64_t>(getpagesize());
  };
  if (!holds(wanted) && !(or_else && holds(*or_else))) {
    throw Error("{}/{} holds {} after {} was written", group, file, actual, wanted);
  }
}

}  // namespace

void Fence::create(const NodeConfig& config, const std::string& v1_step_group) {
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
bool Fence::find_v2_groups(const std::string& step_name) {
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

bool Fence::destroy() {
  bool all = true;
  for (const pinfold_controller controller : std::exchange(created_, {})) {
    all = host_.destroy_groups(controller) && all;
  }
  return all;
}

// After a failure on v2: a controller that the jobs' parent lacks will fail every step.
void Fence::explain_missing(pinfold_controller controller) const {
  if (v1_) return;
  const std::string available = ControlFile{controller, parent_of(job_), "cgroup.controllers"}.read();
  const auto names = split(available, " ");
  if (std::ranges::find(names, controller_name(controller)) == names.end()) missing(controller);
}

// v1 starts each group empty, and takes a CPU that goes offline out of Slurm's top group for good.
void Fence::repair_v1_parents(const CpuSet& job) {
  const std::string user = parent_of(job_);
  const std::string top = parent_of(user);
  CpuSet cpus = CpuSet::parse(ControlFile{PINFOLD_CPUSET, top, "cpuset.cpus"}.read());
  if (!job.within(cpus)) {
    log(host_, PINFOLD_WARNING,
        message("CPUs {} are back online and were missing from cpuset {}, which has them again",
                (job - cpus).list(), top));
    cpus = CpuSet::parse(ControlFile{PINFOLD_CPUSET, parent_of(top) + "/", "cpuset.cpus"}.read());
    ControlFile{PINFOLD_CPUSET, top, "cpuset.cpus"}.write(cpus.list());
  }
  ControlFile{PINFOLD_CPUSET, user, "cpuset.cpus"}.write(cpus.list());
  const std::string memory_nodes = ControlFile{PINFOLD_CPUSET, top, "cpuset.mems"}.read();
  for (const std::string& group : {user, job_, step_}) {
    ControlFile{PINFOLD_CPUSET, group, "cpuset.mems"}.write(memory_nodes);
  }
}

// On v2 a cpuset that shares no CPU with its parent silently gets all of the parent's.
CpuSet Fence::set_cpus(const std::string& group, const CpuSet& cpus) const {
  ControlFile{PINFOLD_CPUSET, group, "cpuset.cpus"}.write(cpus.list());
  const ControlFile effective{PINFOLD_CPUSET, group, v1_ ? "cpuset.effective_cpus" : "cpuset.cpus.effective"};
  CpuSet actual = CpuSet::parse(effective.read());
  if (actual.empty() || !actual.within(cpus)) {
    throw Error("{}/{} holds {} after {} was written", group, effective.name, actual.list(), cpus.list());
  }
  return actual;
}

CpuSet Fence::limit_cpus(const CpuSet& job, const CpuSet& step) {
  try {
    if (v1_) repair_v1_parents(job);
    set_cpus(job_, job);
    return set_cpus(step_, step);
  } catch (const Error&) {
    explain_missing(PINFOLD_CPUSET);
    throw;
  }
}

// v1's soft and kernel-memory limits are not read back, as some kernels accept and ignore them.
void Fence::limit_memory(pinfold_level level, const pinfold_memory_limits& limits) {
  if (!host_.set_memory(level, &limits)) {
    explain_missing(PINFOLD_MEMORY);
    require(false, "set the memory limits");
  }
  const std::string& group = level == PINFOLD_JOB ? job_ : step_;
  expect_limit(group, v1_ ? "memory.limit_in_bytes" : "memory.max", limits.hard);
  if (!v1_) expect_limit(group, "memory.high", limits.soft);
  if (limits.with_swap == PINFOLD_UNSET) return;
  if (v1_) return expect_limit(group, "memory.memsw.limit_in_bytes", limits.with_swap);
  // Slurm 22.05.8 writes the sum of memory and swap here too, for task/cgroup as for pinfold.
  expect_limit(group, "memory.swap.max", limits.with_swap - limits.hard, limits.with_swap);
}

// A v2 program replaces its ancestors' and allows what it does not name. A v1 job group may hold an
// earlier step's rules, so there the allowed devices are named too.
void Fence::limit_devices(pinfold_level level, unsigned task, std::span<const DeviceRule> rules,
                          std::span<const DeviceRule> outer) const {
  if (std::ranges::equal(rules, outer)) return;
  if (!v1_ && std::ranges::all_of(rules, &DeviceRule::allowed)) return;
  if (!host_.can_load_device_program()) {
    throw Error("the step is in a user namespace without a BPF token, so its devices cannot be fenced");
  }
  for (const DeviceRule& rule : rules) {
    if (rule.allowed && (!v1_ || level != PINFOLD_JOB)) continue;
    const pinfold_device device{rule.path.c_str(), rule.id.major, rule.id.minor, 0,
                                rule.id.block,     rule.allowed};
    require(host_.add_device_rule(level, task, &device), "set the rule for " + rule.path);
  }
  require(host_.apply_device_rules(level, task), "load the device program with bpf(2)");
}

void Fence::enter() {
  if (v1_) admit(getpid());
}

void Fence::admit(pid_t pid) {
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

bool Fence::in_common_group(pid_t pid) const {
  return !v1_ && !controllers_.empty() && Membership::of(pid).group(PINFOLD_CPUSET) == common_group();
}

void Fence::admit_task(pid_t pid, bool last) {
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

std::string Fence::task_group(unsigned task) const {
  return fmt::format("{}/task_{}", step_, host_.rank(task));
}

void Fence::admit_to_task_group(unsigned owner, pid_t pid) {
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

// v1 counts a kill only in the victim's own group, which jobacct_gather/cgroup makes the task's.
std::uint64_t Fence::oom_kills(unsigned task) const {
  if (!v1_) return ControlFile{PINFOLD_MEMORY, step_, "memory.events"}.read_number("oom_kill ");
  std::uint64_t kills = 0;
  for (const std::string& group : {step_, task_group(task)}) {
    guarded(
        [&] {
          kills += ControlFile{PINFOLD_MEMORY, group, "memory.oom_control"}.read_number("oom_kill ");
        },
        [](const std::exception&) {});
  }
  return kills;
}

}  // namespace pinfold
