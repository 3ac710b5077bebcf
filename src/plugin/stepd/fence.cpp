#include "plugin/stepd/fence.h"

#include <unistd.h>

#include <algorithm>

#include "base/files.h"

namespace pinfold {
namespace {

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

// v1 starts each group empty, and takes a CPU that goes offline out of Slurm's top group for good.
void Fence::repair_v1_parents(const CpuSet& job) const {
  const std::string user = parent_of(groups_.job());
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
  for (const std::string& group : {user, groups_.job(), groups_.step()}) {
    ControlFile{PINFOLD_CPUSET, group, "cpuset.mems"}.write(memory_nodes);
  }
}

// On v2 a cpuset that shares no CPU with its parent silently gets all of the parent's.
CpuSet Fence::read_back_cpus(const std::string& group, const CpuSet& cpus) const {
  const ControlFile effective{PINFOLD_CPUSET, group,
                              groups_.v1() ? "cpuset.effective_cpus" : "cpuset.cpus.effective"};
  CpuSet actual = CpuSet::parse(effective.read());
  if (actual.empty() || !actual.within(cpus)) {
    throw Error("{}/{} holds {} after {} was written", group, effective.name, actual.list(), cpus.list());
  }
  return actual;
}

CpuSet Fence::limit_cpus(const CpuSet& job, const CpuSet& step) const {
  try {
    if (groups_.v1()) repair_v1_parents(job);
    // An earlier step has often written the job's, and libcgroup's write costs several reads.
    const ControlFile job_cpus{PINFOLD_CPUSET, groups_.job(), "cpuset.cpus"};
    if (job_cpus.read() != job.list()) job_cpus.write(job.list());
    read_back_cpus(groups_.job(), job);
    ControlFile{PINFOLD_CPUSET, groups_.step(), "cpuset.cpus"}.write(step.list());
    return read_back_cpus(groups_.step(), step);
  } catch (const Error&) {
    groups_.explain_missing(PINFOLD_CPUSET);
    throw;
  }
}

// v1's soft and kernel-memory limits are not read back, as some kernels accept and ignore them.
void Fence::limit_memory(pinfold_level level, const pinfold_memory_limits& limits) const {
  if (!host_.set_memory(level, &limits)) {
    groups_.explain_missing(PINFOLD_MEMORY);
    require(false, "set the memory limits");
  }
  const std::string& group = level == PINFOLD_JOB ? groups_.job() : groups_.step();
  expect_limit(group, groups_.v1() ? "memory.limit_in_bytes" : "memory.max", limits.hard);
  if (!groups_.v1()) expect_limit(group, "memory.high", limits.soft);
  if (limits.with_swap == PINFOLD_UNSET) return;
  if (groups_.v1()) return expect_limit(group, "memory.memsw.limit_in_bytes", limits.with_swap);
  // Slurm 22.05.8 writes the sum of memory and swap here too, for task/cgroup as for pinfold.
  expect_limit(group, "memory.swap.max", limits.with_swap - limits.hard, limits.with_swap);
}

// A v2 program replaces its ancestors' and allows what it does not name. A v1 job group may hold an
// earlier step's rules, so there the allowed devices are named too.
void Fence::limit_devices(pinfold_level level, unsigned task, std::span<const DeviceRule> rules,
                          std::span<const DeviceRule> outer) const {
  if (std::ranges::equal(rules, outer)) return;
  if (!groups_.v1() && std::ranges::all_of(rules, &DeviceRule::allowed)) return;
  if (!host_.can_load_device_program()) {
    throw Error("the step is in a user namespace without a BPF token, so its devices cannot be fenced");
  }
  for (const DeviceRule& rule : rules) {
    if (rule.allowed && (!groups_.v1() || level != PINFOLD_JOB)) continue;
    const pinfold_device device{rule.path.c_str(), rule.id.major, rule.id.minor, 0,
                                rule.id.block,     rule.allowed};
    require(host_.add_device_rule(level, task, &device), "set the rule for " + rule.path);
  }
  require(host_.apply_device_rules(level, task), "load the device program with bpf(2)");
}

}  // namespace pinfold
