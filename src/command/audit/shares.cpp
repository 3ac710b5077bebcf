// A job's share of the node, as allocated and as enforced, in the kernel's terms.
#include <algorithm>

#include "command/audit/audit.h"

namespace pinfold {
namespace {

// Unknown as soon as either is.
template <typename Value>
void widen(std::optional<Value>& widest, const std::optional<Value>& other, const auto& combine) {
  if (!other) widest.reset();
  if (widest) combine(*widest, *other);
}

}  // namespace

std::optional<CpuSet> allocated_cpus(const Audit& audit, const AuditedJob& job) {
  if (!job.allocation || !audit.core_order_known) return std::nullopt;
  return audit.machine.cpus_of(job.allocation->cores);
}

std::optional<unsigned> allocated_gpu_count(const AuditedJob& job) {
  if (!job.allocation || !job.allocation->gres) return std::nullopt;
  const auto gpus = job.allocation->gres->find("gpu");
  return gpus == job.allocation->gres->end() ? 0 : gpus->second.size();
}

std::optional<Grants> allocated_devices(const Audit& audit, const AuditedJob& job) {
  const auto gpu_count = allocated_gpu_count(job);
  if (!gpu_count || (*gpu_count > 0 && !audit.gpu_order_known)) return std::nullopt;
  const GresIndexes& held = *job.allocation->gres;
  Grants grants;
  for (const GresDevice& device : audit.devices) {
    const auto indexes = held.find(device.name);
    grants.push_back(indexes != held.end() && indexes->second.has(device.index));
  }
  return grants;
}

std::optional<Grants> held_devices(const Audit& audit, const AuditedJob& job) {
  if (auto allocated = allocated_devices(audit, job)) return allocated;
  Grants open(audit.devices.size());
  for (const RunningStep& step : job.running.steps) {
    const auto fence = widest_fence(step.processes).devices;
    for (std::size_t at = 0; fence && at < open.size(); ++at) open[at] = open[at] || (*fence)[at];
  }
  if (allocated_gpu_count(job) != count_gpus(audit.devices, open)) return std::nullopt;
  return open;
}

unsigned count_gpus(std::span<const GresDevice> devices, const Grants& grants) {
  IdSet<unsigned> all;
  IdSet<unsigned> denied;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    if (devices[at].name != "gpu") continue;
    all.add(devices[at].index);
    if (!grants[at]) denied.add(devices[at].index);
  }
  return (all - denied).size();
}

std::vector<std::string> paths_of(std::span<const GresDevice> devices, const Grants& grants) {
  std::vector<std::string> paths;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    if (grants[at] && std::ranges::count(paths, devices[at].path) == 0) paths.push_back(devices[at].path);
  }
  return paths;
}

Enforced widest_fence(const std::vector<RunningProcess>& processes) {
  if (processes.empty()) return {};
  Enforced widest = processes.front().fence;
  for (const RunningProcess& process : processes) {
    widen(widest.cpus, process.fence.cpus, [](CpuSet& cpus, const CpuSet& more) { cpus |= more; });
    widen(widest.memory, process.fence.memory,
          [](std::uint64_t& limit, std::uint64_t other) { limit = std::max(limit, other); });
    widen(widest.devices, process.fence.devices, [](Grants& grants, const Grants& more) {
      for (std::size_t at = 0; at < grants.size(); ++at) grants[at] = grants[at] || more[at];
    });
  }
  return widest;
}

std::optional<CpuSet> enforced_cpus(const RunningJob& job) {
  std::optional<CpuSet> cpus;
  for (const RunningStep& step : job.steps) {
    for (const RunningProcess& process : step.processes) {
      if (!process.fence.cpus) continue;
      if (!cpus) cpus.emplace();
      *cpus |= *process.fence.cpus;
    }
  }
  return cpus;
}

std::vector<ThreadGroup> threads_by_affinity(const std::vector<RunningProcess>& processes) {
  std::vector<ThreadGroup> all;
  for (const RunningProcess& process : processes) {
    for (const ThreadGroup& own : process.threads) {
      const auto same = std::ranges::find(all, own.cpus, &ThreadGroup::cpus);
      ThreadGroup& group = same == all.end() ? all.emplace_back(ThreadGroup{own.cpus}) : *same;
      group.count += own.count;
      group.running += own.running;
    }
  }
  return all;
}

std::vector<CpuSet> hardware_cores(const Topology& topology, const CpuSet& cpus) {
  std::vector<CpuSet> cores;
  for (unsigned core = 0; core < topology.core_count(); ++core) {
    const std::span<const Cpu> threads = topology.threads_of(core);
    if (std::ranges::none_of(threads, [&](Cpu cpu) { return cpus.has(cpu); })) continue;
    CpuSet& own = cores.emplace_back();
    for (const Cpu cpu : threads) own.add(cpu);
  }
  return cores;
}

std::optional<Grants> devices_in_reach(const Audit& audit, const AuditedJob& job,
                                       const RunningProcess& process) {
  if (process.fence.devices) return process.fence.devices;
  return allocated_devices(audit, job);
}

std::optional<Nearness> nearness_of_process(const Audit& audit, const Locality& locality,
                                            const AuditedJob& job, const RunningProcess& process) {
  const auto devices = devices_in_reach(audit, job, process);
  if (!devices) return Nearness::unknown;
  if (std::ranges::count(*devices, true) == 0) return std::nullopt;
  const Reach reach = locality.reach(*devices);
  const Nearness nearness = reach.nearness(process.affinity);
  // Near one of the job's devices need not be near the task's own, unless they are all on one socket.
  const bool on_one_socket = std::ranges::count(audit.machine.topology().packages, reach.package) > 0;
  const bool is_sure = nearness == Nearness::remote || process.fence.devices || on_one_socket;
  return is_sure ? nearness : Nearness::unknown;
}

}  // namespace pinfold
