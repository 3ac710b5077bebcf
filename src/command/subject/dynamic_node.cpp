#include "command/subject/dynamic_node.h"

#include <algorithm>

#include "command/live/slurmctld.h"
#include "command/slurmconf/cluster.h"

namespace pinfold {
namespace {

// Slurm gives the names of these lines to hosts that it learns of later.
bool has_nodes_without_hosts(const Cluster& cluster) {
  return std::ranges::any_of(cluster.node_lines(), [](const NodeLine& line) {
    return is_any(line.find("State").value_or(""), {"FUTURE", "CLOUD"});
  });
}

// As slurmd completes the settings of its --conf option.
Site site_of_hardware(const Subject& subject, const Cluster& cluster, const std::string& node,
                      const std::string& given, std::optional<std::uint64_t> memory_mib) {
  const Site bare = cluster.dynamic_site(formatted("NodeName={} {}", node, given));
  const Line& line = bare.node_line.line;
  std::string settings = line.text();
  const bool gives_geometry = line.find("CPUs") || line.find("Boards") || line.find("SocketsPerBoard") ||
                              line.find("CoresPerSocket") || line.find("ThreadsPerCore");
  if (!gives_geometry) {
    settings += " " + geometry_settings(subject.hwloc.topology(bare.config.numbering).detected());
  }
  if (!line.find("RealMemory") && memory_mib) settings += formatted(" RealMemory={}", *memory_mib);
  return cluster.dynamic_site(settings);
}

std::string gres_of_gres_conf(const Site& site, const Facts& facts) {
  std::vector<std::string> items;
  for (const GresLine& line : site.all_gres) {
    const std::string type = line.type.empty() ? "" : ":" + line.type;
    items.push_back(formatted("{}{}:{}", line.name, type, line.stated_count().value_or(0)));
  }
  const bool lists_gpus = std::ranges::count(site.all_gres, "gpu", &GresLine::name) > 0;
  if (site.autodetects && !lists_gpus && !facts.gpus.empty()) {
    items.push_back(formatted("gpu:{}", facts.gpus.size()));
  }
  return items.empty() ? "" : "Gres=" + join(items, ",");
}

}  // namespace

std::optional<Site> find_live_dynamic_node(const Subject& subject, const Cluster& cluster,
                                           const NodeChoice& choice,
                                           const std::optional<RunningSlurmd>& slurmd) {
  const bool runs_dynamic = slurmd && slurmd->dynamic;
  if (!runs_dynamic && !cluster.takes_dynamic_nodes() && !has_nodes_without_hosts(cluster))
    return std::nullopt;
  if (const auto settings = ask_node_line(subject.slurm_conf, choice.name)) {
    Site recorded = cluster.dynamic_site(*settings);
    if (cluster.find({recorded.node})) return cluster.site({recorded.node});
    return recorded;
  }
  if (!runs_dynamic) return std::nullopt;
  const std::string own_name = slurmd->node.empty() ? short_hostname() : slurmd->node;
  if (choice.name != own_name) return std::nullopt;
  return site_of_hardware(subject, cluster, own_name, slurmd->dynamic_settings, memory_of_this_machine());
}

std::optional<Site> assume_dynamic_node(const Subject& subject, const Cluster& cluster,
                                        const NodeChoice& choice) {
  const Facts& facts = subject.facts;
  if (!facts.dynamic_line.empty()) {
    Site captured = cluster.dynamic_site(facts.dynamic_line);
    if (captured.node == choice.name) return captured;
  }
  if (!cluster.takes_dynamic_nodes()) return std::nullopt;
  const std::string node = choice.name.empty() ? "dynamic" : choice.name;
  const std::string gres = gres_of_gres_conf(cluster.dynamic_site("NodeName=" + node), facts);
  return site_of_hardware(subject, cluster, node, gres, facts.memory_mib);
}

}  // namespace pinfold
