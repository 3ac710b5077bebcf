#include "plugin/host/spool.h"

#include "base/files.h"
#include "system/device_tree.h"
#include "system/hwloc.h"

namespace pinfold {

Topology survey_topology(const pinfold_node& node) {
  Topology topology = Hwloc::of_this_machine().topology(node_config(node).numbering);
  if (topology.cpus.size() != node.cpu_table_size) {
    throw Error("slurmd numbered {} CPUs at its start and {} are online now: restart slurmd",
                node.cpu_table_size, topology.cpus.size());
  }
  return topology;
}

std::string survey_key(const pinfold_node& node) {
  const Numbering rules = node_config(node).numbering;
  std::string key = formatted("{} {} {} {} ", PINFOLD_VERSION, node.name, static_cast<int>(rules.socket),
                              rules.drops_efficiency_cores);
  return key.append(reinterpret_cast<const char*>(node.cpu_table),
                    node.cpu_table_size * sizeof *node.cpu_table);
}

std::string spool_path(const pinfold_node& node, std::string_view suffix) {
  return formatted("{}/pinfold-{}.{}", node.spool_dir, node.name, suffix);
}

// slurmd mends the file before each launch, but the extern step comes without a hook there.
Survey load_survey(const pinfold_host& host, const pinfold_node& node) {
  std::optional<Survey> survey;
  guarded([&] { survey = decode(read_file(spool_path(node, "survey")), survey_key(node)); });
  if (survey) return std::move(*survey);
  Inventory inventory = take_inventory(host, node);
  locate_devices(inventory.devices, inventory.records, DeviceTree());
  return {survey_topology(node), std::move(inventory.devices)};
}

}  // namespace pinfold
