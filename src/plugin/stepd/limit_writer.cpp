#include "plugin/stepd/limit_writer.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/plural.h"
#include "plugin/host/host.h"
#include "system/job_cgroups.h"
#include "system/root.h"

namespace pinfold {
namespace {

// The file must hold one of the values, which the kernel rounds down to whole pages.
void expect_bytes(const ControlFile& file, std::initializer_list<std::uint64_t> values) {
  const std::uint64_t actual = file.read_number();
  const auto page = static_cast<std::uint64_t>(getpagesize());
  if (std::ranges::any_of(values,
                          [&](std::uint64_t value) { return actual <= value && value - actual < page; }))
    return;
  throw Error("{} holds {} after {} was written", file.label(), actual, *values.begin());
}

// On v1 a job's cpuset cannot lose a CPU that a cgroup below it has. A killed slurmstepd leaves its cgroup
// behind, and the job may have got other cores since. So such cgroups are emptied first.
void empty_abandoned_cpusets(const std::string& group, const CpuSet& job_cpus) {
  for (const std::string& child : child_groups(group)) {
    if (cpuset_of(child).within(job_cpus) || has_processes(child)) continue;
    empty_abandoned_cpusets(child, {});
    File(child + "/cpuset.cpus", O_WRONLY).write_all("\n");
  }
}

}  // namespace

// On Grace a GPU's memory is a NUMA node without CPUs, which the driver may bring online after slurmd has
// started. On v1 only the root cpuset gets it then. A limit that an admin has set on other nodes stays.
std::string LimitWriter::admit_gpu_memory(const std::string& top) const {
  using NumaNodes = IdSet<unsigned>;
  const ControlFile file = cgroups_.file(PINFOLD_CPUSET, top, "cpuset.mems");
  const ControlFile root = cgroups_.file(PINFOLD_CPUSET, parent_of(top) + "/", "cpuset.mems");
  NumaNodes allowed = NumaNodes::parse(file.read());
  const NumaNodes missing = NumaNodes::parse(root.read()) - allowed;
  if (missing.empty()) return allowed.list();

  const NumaNodes with_cpus = NumaNodes::parse(read_file(rooted("/sys/devices/system/node/has_cpu")));
  if (!missing.within(with_cpus)) {
    allowed |= missing - with_cpus;
    file.write(allowed.list());
  }
  return allowed.list();
}

// On v1 a new cpuset has no CPUs and no memory nodes, and cannot have more than its parent. And a CPU
// that goes offline leaves every cpuset but the root for good.
void LimitWriter::prepare_v1_cpusets(const CpuSet& job) const {
  const auto cpus_file = [&](const std::string& group) {
    return cgroups_.file(PINFOLD_CPUSET, group, "cpuset.cpus");
  };
  const std::string user = parent_of(cgroups_.job());
  const std::string top = parent_of(user);
  CpuSet cpus = CpuSet::parse(cpus_file(top).read());
  if (!job.within(cpus)) {
    log(host_, PINFOLD_WARNING,
        message("{} back online, and back in cpuset {}", numbered_is("CPU", job - cpus), top));
    cpus = CpuSet::parse(cpus_file(parent_of(top) + "/").read());
    cpus_file(top).write(cpus.list());
  }
  cpus_file(user).write(cpus.list());
  const std::string memory_nodes = admit_gpu_memory(top);
  for (const std::string& group : {user, cgroups_.job(), cgroups_.step()}) {
    cgroups_.file(PINFOLD_CPUSET, group, "cpuset.mems").write(memory_nodes);
  }
}

// On v2 a cpuset that shares no CPU with its parent silently gets all of the parent's. So what is read back
// is the effect, and not the value.
void LimitWriter::check_cpuset(const std::string& group, const CpuSet& cpus) const {
  const char* name = cgroups_.v1() ? "cpuset.effective_cpus" : "cpuset.cpus.effective";
  const ControlFile effective = cgroups_.file(PINFOLD_CPUSET, group, name);
  const CpuSet actual = CpuSet::parse(effective.read());
  if (actual.empty() || !actual.within(cpus)) {
    throw Error("{} holds {} in place of {}", effective.label(), actual.list(), cpus.list());
  }
}

void LimitWriter::write_cpusets(const JobAndStep<CpuSet>& cpus) const {
  try {
    if (cgroups_.v1()) prepare_v1_cpusets(cpus.job);
    // An earlier step has often written the job's cpuset. On v2 a new step inherits it, so the step's is
    // written only if it differs.
    const ControlFile job = cgroups_.file(PINFOLD_CPUSET, cgroups_.job(), "cpuset.cpus");
    if (const std::string before = job.read(); before != cpus.job.list()) {
      if (cgroups_.v1() && !before.empty())
        empty_abandoned_cpusets(cgroups_.cpuset_directory(cgroups_.job()), cpus.job);
      job.write(cpus.job.list());
      check_cpuset(cgroups_.job(), cpus.job);
    }
    if (cgroups_.v1() || cpus.step != cpus.job) {
      cgroups_.file(PINFOLD_CPUSET, cgroups_.step(), "cpuset.cpus").write(cpus.step.list());
    }
    check_cpuset(cgroups_.step(), cpus.step);
  } catch (const Error&) {
    cgroups_.explain_missing(PINFOLD_CPUSET);
    throw;
  }
}

void LimitWriter::write_memory(const JobAndStep<pinfold_memory_limits>& limits) const {
  write_memory(PINFOLD_JOB, cgroups_.job(), limits.job);
  write_memory(PINFOLD_STEP, cgroups_.step(), limits.step);
}

void LimitWriter::write_memory(pinfold_level level, const std::string& group,
                               const pinfold_memory_limits& limits) const {
  if (!host_.set_memory(level, &limits)) {
    cgroups_.explain_missing(PINFOLD_MEMORY);
    throw slurm_could_not("set the memory limits");
  }
  const auto file = [&](const char* name) { return cgroups_.file(PINFOLD_MEMORY, group, name); };
  const bool limits_swap = limits.with_swap != PINFOLD_UNSET;
  if (cgroups_.v1()) {
    // The soft and the kernel-memory limit are not read back, as some kernels accept and ignore them.
    expect_bytes(file("memory.limit_in_bytes"), {limits.hard});
    if (limits_swap) expect_bytes(file("memory.memsw.limit_in_bytes"), {limits.with_swap});
    return;
  }
  expect_bytes(file("memory.max"), {limits.hard});
  expect_bytes(file("memory.high"), {limits.soft});
  // This file is for swap alone. Slurm 22.05.8 writes memory and swap together, for task/cgroup too.
  if (limits_swap) expect_bytes(file("memory.swap.max"), {limits.with_swap - limits.hard, limits.with_swap});
}

void LimitWriter::load_filter(pinfold_level level, unsigned task, const DeviceFilter& filter) const {
  if (filter.empty()) return;
  if (!host_.can_load_device_program()) {
    throw Error("the step is in a user namespace without a BPF token, so its devices cannot be fenced");
  }
  for (const FilterEntry& entry : filter) {
    const pinfold_device device{.path = entry.path.c_str(),
                                .major = entry.id.major,
                                .minor = entry.id.minor,
                                .index = 0,
                                .block = entry.id.block,
                                .allocated = entry.allowed};
    if (!host_.add_to_filter(level, task, &device)) throw slurm_could_not("set the access to " + entry.path);
  }
  if (!host_.load_filter(level, task)) throw slurm_could_not("load the device program with bpf(2)");
}

}  // namespace pinfold
