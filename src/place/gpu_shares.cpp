#include "place/gpu_shares.h"

#include <algorithm>

namespace pinfold {
namespace {

Grants without(Grants grants, std::span<const Gres> gpus) {
  for (const Gres& gpu : gpus) {
    for (const std::size_t file : gpu.files) grants.at(file) = false;
  }
  return grants;
}

// Slurm lists GPUs in rising order, but a user may not: under "3,1", a program's first GPU is the later of
// the two.
std::vector<Gres> in_listed_order(std::vector<Gres> gpus, std::span<const Variable> variables) {
  for (const Variable& variable : variables) {
    std::vector<unsigned> numbers;
    for (const std::string_view entry : split(variable.value, ","))
      numbers.push_back(to_number<unsigned>(entry).value_or(0));
    if (numbers.size() != gpus.size() || std::ranges::is_sorted(numbers)) continue;
    std::vector<Gres> listed;
    for (const unsigned own : numbers) {
      const auto lower = std::ranges::count_if(numbers, [&](unsigned other) { return other < own; });
      listed.push_back(gpus[static_cast<std::size_t>(lower)]);
    }
    return listed;
  }
  return gpus;
}

}  // namespace

const GresDevice* render_node_of(std::span<const GresDevice> devices, const Gres& gpu) {
  const GresDevice* found = nullptr;
  for (const std::size_t file : gpu.files) {
    const std::string& path = devices[file].path;
    if (path.starts_with("/dev/nvidia")) return nullptr;
    if (path.starts_with(found == nullptr ? "/dev/dri/" : "/dev/dri/renderD")) found = &devices[file];
  }
  return found;
}

bool has_render_nodes(std::span<const GresDevice> devices) {
  return std::ranges::any_of(group_gres(devices),
                             [&](const Gres& gres) { return render_node_of(devices, gres) != nullptr; });
}

// Slurm's variables hold plain numbers, which a runtime applies to the GPUs that it can open. CUDA counts
// GPUs of one model along the PCI bus, and ROCm by their render nodes. Only names, as of MIG instances,
// are counted in the variable's own order.
std::vector<Gres> gpus_in_runtime_order(std::span<const GresDevice> devices, const Grants& grants,
                                        std::span<const Variable> gpu_variables) {
  std::vector<Gres> gpus = granted_gres(devices, grants);
  const bool by_name = std::ranges::any_of(gpu_variables, [](const Variable& variable) {
    return variable.value.find_first_not_of("0123456789,") != std::string::npos;
  });
  const bool on_the_bus =
      std::ranges::all_of(gpus, [&](const Gres& gpu) { return !gpu.device(devices).location.pci.empty(); });
  if (by_name) return gpus;
  if (!on_the_bus) return in_listed_order(std::move(gpus), gpu_variables);

  std::ranges::stable_sort(gpus, {}, [&](const Gres& gpu) {
    const GresDevice* render_node = render_node_of(devices, gpu);
    const std::string_view address = gpu.device(devices).location.pci;
    return std::pair(render_node == nullptr ? 0 : render_node->id.minor, address);
  });
  return in_listed_order(std::move(gpus), gpu_variables);
}

Grants as_the_runtime_reads(std::span<const GresDevice> devices, const Grants& open,
                            std::span<const Gres> runtime_order, const Grants& named) {
  const std::vector<Gres> slurms_order = granted_gres(devices, open);
  Grants read = without(named, slurms_order);
  for (std::size_t at = 0; at < slurms_order.size(); ++at) {
    if (slurms_order[at].granted(named)) runtime_order[at].grant(read);
  }
  return read;
}

GpuShare share_of(std::size_t task, std::size_t tasks, std::size_t gpus) {
  const std::size_t first = task * gpus / tasks;
  const std::size_t next = (task + 1) * gpus / tasks;
  return {first, std::max(next, first + 1)};
}

std::vector<Grants> shares_by_rank(const Grants& grants, std::span<const Gres> gpus, std::size_t tasks) {
  std::vector<Grants> shares(tasks, without(grants, gpus));
  for (std::size_t task = 0; task < tasks && !gpus.empty(); ++task) {
    const GpuShare share = share_of(task, tasks, gpus.size());
    for (std::size_t at = share.first; at < share.end; ++at) gpus[at].grant(shares[task]);
  }
  return shares;
}

}  // namespace pinfold
