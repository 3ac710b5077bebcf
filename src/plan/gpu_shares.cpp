#include "plan/gpu_shares.h"

#include <algorithm>

#include "model/locality.h"

namespace pinfold {

std::vector<GpuFiles> granted_gpus(std::span<const GresDevice> devices, const Grants& grants) {
  std::vector<GpuFiles> gpus;
  for (std::size_t at = 0; at < grants.size(); ++at) {
    if (!grants[at] || devices[at].name != "gpu") continue;
    const bool same_gpu = !gpus.empty() && devices[gpus.back().front()].index == devices[at].index;
    if (!same_gpu) gpus.emplace_back();
    gpus.back().push_back(at);
  }
  return gpus;
}

std::size_t count_remote_gpus(const Machine& machine, std::span<const GresDevice> devices,
                              const Grants& grants, const CpuSet& cpus) {
  std::size_t remote = 0;
  for (const GpuFiles& gpu : granted_gpus(devices, grants)) {
    const CpuSet socket = machine.topology().packages_of(cpus_beside(machine, devices[gpu.front()]));
    if (!socket.empty() && !socket.meets(cpus)) ++remote;
  }
  return remote;
}

// Slurm's variables hold plain numbers, which a runtime applies to the GPUs that it can open. CUDA counts
// GPUs of one model along the PCI bus, and ROCm by their render nodes. Only names, as of MIG instances,
// are counted in the variable's own order.
std::vector<GpuFiles> gpus_in_runtime_order(std::span<const GresDevice> devices, const Grants& grants,
                                            const StepRequest& request) {
  constexpr unsigned kRenderNodeMajor = 226;
  std::vector<GpuFiles> gpus = granted_gpus(devices, grants);
  const bool by_name = std::ranges::any_of(request.gpu_variables, [](const Variable& variable) {
    return variable.value.find_first_not_of("0123456789,") != std::string::npos;
  });
  const bool on_the_bus = std::ranges::all_of(
      gpus, [&](const GpuFiles& files) { return !devices[files.front()].location.pci.empty(); });
  if (by_name || !on_the_bus) return gpus;

  std::ranges::stable_sort(gpus, {}, [&](const GpuFiles& files) {
    const GresDevice& device = devices[files.front()];
    const unsigned render_node = device.id.major == kRenderNodeMajor ? device.id.minor : 0;
    return std::pair(render_node, std::string_view(device.location.pci));
  });
  return gpus;
}

GpuShare share_of(std::size_t task, std::size_t tasks, std::size_t gpus) {
  const std::size_t first = task * gpus / tasks;
  const std::size_t next = (task + 1) * gpus / tasks;
  return {first, std::max(next, first + 1)};
}

Grants limited_to_share(Grants grants, std::span<const GpuFiles> gpus, GpuShare share) {
  for (std::size_t at = 0; at < gpus.size(); ++at) {
    if (at >= share.first && at < share.end) continue;
    for (const std::size_t file : gpus[at]) grants[file] = false;
  }
  return grants;
}

}  // namespace pinfold
