#include "command/target/dynamic_node.h"

#include <algorithm>

#include "command/slurmconf/cluster.h"
#include "command/slurmctld/slurmctld.h"
#include "spool/notes.h"

namespace pinfold {
namespace {

// Slurm assigns the names on FUTURE and CLOUD lines to hosts only when those register.
bool has_nodes_without_hosts(const Cluster& cluster) {
  return std::ranges::any_of(cluster.node_lines(), [](const NodeLine& line) {
    return is_any(line.find("State").value_or(""), {"FUTURE", "CLOUD"});
  });
}

// Completes the settings of slurmd's --conf option from the hardware, as slurmd does.
ConfiguredNode node_of_hardware(const TargetNode& target, const Cluster& cluster, const std::string& node,
                                const std::string& given, std::optional<std::uint64_t> memory_mib) {
  const ConfiguredNode bare = cluster.dynamic_node(formatted("NodeName={} {}", node, given));
  const Line& line = bare.node_line.line;
  std::string settings = line.text();
  const bool gives_geometry = line.find("CPUs") || line.find("Boards") || line.find("SocketsPerBoard") ||
                              line.find("CoresPerSocket") || line.find("ThreadsPerCore");
  if (!gives_geometry) {
    settings +=
        " " + settings_text(node_line_settings(target.hwloc.topology(bare.config.numbering).detected()));
  }
  if (!line.find("RealMemory") && memory_mib) settings += formatted(" RealMemory={}", *memory_mib);
  return cluster.dynamic_node(settings);
}

std::string gres_of_gres_conf(const ConfiguredNode& configured, const HostFacts& facts) {
  std::vector<std::string> items;
  for (const GresLine& line : configured.all_gres) {
    items.push_back(DeclaredGres{line.name, line.type, line.stated_count().value_or(0)}.text());
  }
  const bool lists_gpus = std::ranges::count(configured.all_gres, "gpu", &GresLine::name) > 0;
  if (configured.autodetects && !lists_gpus && !facts.gpus.empty()) {
    items.push_back(formatted("gpu:{}", facts.gpus.size()));
  }
  return items.empty() ? "" : "Gres=" + join(items, ",");
}

}  // namespace

std::optional<ConfiguredNode> find_live_dynamic_node(const TargetNode& target, const Cluster& cluster,
                                                     const NodeChoice& choice,
                                                     const std::optional<RunningSlurmd>& slurmd) {
  const bool runs_dynamic = slurmd && slurmd->dynamic;
  if (!runs_dynamic && !cluster.takes_dynamic_nodes() && !has_nodes_without_hosts(cluster))
    return std::nullopt;
  const Spool spool = cluster.dynamic_node("NodeName=" + choice.name).spool();
  if (const auto settings =
          ask_node_line(target.slurm_conf, choice.name, nodes_with_notes(spool.directory))) {
    ConfiguredNode recorded = cluster.dynamic_node(*settings);
    if (cluster.find({recorded.node})) return cluster.configured({recorded.node});
    return recorded;
  }
  if (!runs_dynamic) return std::nullopt;
  const std::string own_name = slurmd->node.empty() ? short_hostname() : slurmd->node;
  if (choice.name != own_name) return std::nullopt;
  return node_of_hardware(target, cluster, own_name, slurmd->dynamic_settings, memory_of_this_machine());
}

std::optional<ConfiguredNode> assume_dynamic_node(const TargetNode& target, const Cluster& cluster,
                                                  const NodeChoice& choice) {
  const HostFacts& facts = target.facts;
  if (!facts.dynamic_line.empty()) {
    ConfiguredNode captured = cluster.dynamic_node(facts.dynamic_line);
    if (captured.node == choice.name) return captured;
  }
  if (!cluster.takes_dynamic_nodes()) return std::nullopt;
  const std::string node = choice.name.empty() ? "dynamic" : choice.name;
  const std::string gres = gres_of_gres_conf(cluster.dynamic_node("NodeName=" + node), facts);
  return node_of_hardware(target, cluster, node, gres, facts.memory_mib);
}

}  // namespace pinfold
