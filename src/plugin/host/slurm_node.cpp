#include "plugin/host/slurm_node.h"

#include <algorithm>
#include <cstring>

#include "plugin/host/host.h"

namespace pinfold {
namespace {

// A list that cannot be read counts as empty, as it does for slurmd, which only logs it.
template <typename Set>
Set parse_or_none(const char* list) {
  try {
    return Set::parse(or_empty(list));
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

NodeConfig node_config(const pinfold_node& node) {
  NodeConfig config;
  config.release = node.release;
  config.geometry = {node.sockets, node.cores_per_socket, node.threads_per_core, node.cpus};
  if (node.numa_as_socket) config.numbering.socket = Numbering::Socket::numa_node;
  if (node.l3_as_socket) config.numbering.socket = Numbering::Socket::l3_cache;
  config.numbering.drops_efficiency_cores =
      node.release.drops_efficiency_cores && !node.allows_efficiency_cores;
  config.numbering.skips_unused_threads = node.release.skips_unused_threads;
  config.reservation.core_count = node.reserved_core_count;
  config.reservation.threads = parse_or_none<ThreadSet>(node.reserved_threads);
  config.reservation.from_first = node.reserves_first_cores;
  config.cgroup = node.cgroup;
  config.memory_mib = node.memory_mib;
  config.schedules_memory = node.schedules_memory;
  config.has_affinity_plugin = or_empty(node.task_plugins).find("affinity") != std::string_view::npos;
  config.enforces_binding_by_default = node.enforces_binding_by_default;
  return config;
}

std::vector<Cpu> slurmd_table(const pinfold_node& node) {
  std::vector<Cpu> table(node.cpu_table_size);
  std::transform(node.cpu_table, node.cpu_table + table.size(), table.begin(),
                 [](std::uint16_t cpu) { return Cpu{cpu}; });
  return table;
}

std::span<const pinfold_device> slurm_devices(const pinfold_host& host, pinfold_level level, unsigned task) {
  const pinfold_device* devices = nullptr;
  const std::size_t count = host.devices(level, task, &devices);
  return {devices, count};
}

Grants grants_in(std::span<const pinfold_device> devices) {
  Grants grants;
  for (const pinfold_device& device : devices) grants.push_back(device.allocated);
  return grants;
}

// Slurm reads these bindings in any case.
bool binds_by(const pinfold_step& step, const char* binding) {
  return step.device_bind != nullptr && strcasestr(step.device_bind, binding) != nullptr;
}

SlurmGres list_slurm_gres(const pinfold_host& host, const pinfold_node& node) {
  SlurmGres gres;
  const pinfold_gres_record* records = nullptr;
  const std::size_t count = host.gres_records(&records);
  for (const std::string_view type : split(or_empty(node.gres_types), ",")) {
    for (const pinfold_gres_record& record : std::span(records, count)) {
      if (type != record.name) continue;
      gres.records.push_back(
          {record.name, parse_or_none<CoreSet>(record.cores), record.count, record.multiple_files});
    }
  }
  for (const pinfold_device& listed : slurm_devices(host, PINFOLD_NODE)) {
    GresDevice& device = gres.devices.emplace_back();
    device.path = listed.path;
    device.id = {listed.block, listed.major, listed.minor};
    device.index = listed.index;
  }
  gres.missing = match_records(gres.devices, gres.records);
  return gres;
}

}  // namespace pinfold

bool pinfold_limits_memory(const pinfold_node* node) {
  bool limits = false;
  pinfold::guarded([&] { limits = pinfold::node_config(*node).limits_memory(); });
  return limits;
}
