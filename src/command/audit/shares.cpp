// A job's share of the node, as allocated and as enforced, in the kernel's terms.
#include <algorithm>

#include "command/audit/audit.h"

namespace pinfold {
namespace {

// The result is unknown if either value is.
template <typename Value>
void widen(std::optional<Value>& widest, const std::optional<Value>& other, const auto& combine) {
  if (!other) widest.reset();
  if (widest) combine(*widest, *other);
}

}  // namespace

std::optional<CoreSet> allocated_real_cores(const AuditedJob& job) {
  if (!job.allocation || !job.pairs) return std::nullopt;
  return real_cores(*job.pairs, job.allocation->cores);
}

std::optional<CpuSet> allocated_cpus(const Audit& audit, const AuditedJob& job) {
  const auto cores = allocated_real_cores(job);
  if (!cores || !audit.core_order_known) return std::nullopt;
  return audit.machine.cpus_of(*cores);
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
  Grants grants(audit.devices.size());
  for (const Gres& gres : group_gres(audit.devices)) {
    const GresDevice& device = gres.device(audit.devices);
    if (held.contains(device.name) && held.at(device.name).has(device.index)) gres.grant(grants);
  }
  return grants;
}

std::optional<Grants> held_devices(const Audit& audit, const AuditedJob& job) {
  if (auto allocated = allocated_devices(audit, job)) return allocated;
  auto open = widest_fence(job.running.steps).devices;
  if (!open || allocated_gpu_count(job) != granted_gres(audit.devices, *open).size()) return std::nullopt;
  return open;
}

std::vector<std::string> paths_of(const Audit& audit, const Grants& grants) {
  std::vector<std::string> paths;
  for (std::size_t at = 0; at < grants.size(); ++at) {
    const std::string& path = audit.devices[at].path;  // shards may name a GPU's file again
    if (grants[at] && std::ranges::count(paths, path) == 0) paths.push_back(path);
  }
  return paths;
}

Enforced widest_fence(std::span<const RunningStep> steps) {
  std::optional<Enforced> widest;
  for (const RunningStep& step : steps) {
    for (const RunningProcess& process : step.processes) {
      if (!widest) widest = process.fence;
      widen(widest->cpus, process.fence.cpus, [](CpuSet& cpus, const CpuSet& more) { cpus |= more; });
      widen(widest->memory, process.fence.memory,
            [](std::uint64_t& limit, std::uint64_t other) { limit = std::max(limit, other); });
      widen(widest->devices, process.fence.devices, [](Grants& grants, const Grants& more) {
        for (std::size_t at = 0; at < grants.size(); ++at) grants[at] = grants[at] || more[at];
      });
    }
  }
  return widest.value_or(Enforced());
}

std::vector<ThreadGroup> threads_by_affinity(const RunningStep& step) {
  std::vector<ThreadGroup> all;
  for (const RunningProcess& process : step.processes) {
    for (const ThreadGroup& own : process.threads) add_threads(all, own);
  }
  return all;
}

unsigned count_cores(const Topology& topology, const CpuSet& cpus) {
  unsigned count = 0;
  for (unsigned core = 0; core < topology.core_count(); ++core) {
    if (std::ranges::any_of(topology.threads_of(core), [&](Cpu cpu) { return cpus.has(cpu); })) ++count;
  }
  return count;
}

}  // namespace pinfold
