#include "command/target/target_node.h"

#include "base/files.h"
#include "command/slurmconf/cluster.h"
#include "command/slurmconf/release.h"
#include "command/slurmctld/slurmctld.h"
#include "command/target/capture_format.h"
#include "command/target/dynamic_node.h"
#include "command/target/topology_source.h"
#include "system/environment.h"

namespace pinfold {
namespace {

// Where a configless slurmd keeps its copy.
constexpr const char* kFetchedConf = "/run/slurm/conf/slurm.conf";
constexpr const char* kCachedConf = "/var/spool/slurmd/conf-cache/slurm.conf";

// This machine's slurm.conf. Empty if it has none.
std::string default_conf(const std::optional<RunningSlurmd>& slurmd) {
  if (std::string named = own_environment().get("SLURM_CONF"); !named.empty()) return named;
  if (slurmd && slurmd->configless && is_present(kFetchedConf)) return kFetchedConf;
  if (slurmd && is_present(slurmd->conf)) return slurmd->conf;
  for (const char* path :
       {SLURM_PREFIX "/etc/slurm.conf", "/etc/slurm/slurm.conf", kFetchedConf, kCachedConf}) {
    if (is_present(path)) return path;
  }
  return "";
}

NodeChoice choose_node(const TargetNode& target, const Sources& sources,
                       const std::optional<RunningSlurmd>& slurmd) {
  if (std::string name = named_node(sources); !name.empty()) return {name};
  if (target.configured) return {target.configured->node};  // a capture's
  if (!sources.live()) return {};
  if (slurmd && !slurmd->node.empty()) return {slurmd->node};
  return {short_hostname(), true};
}

ConfiguredNode load_config(TargetNode& target, const Sources& sources,
                           const std::optional<RunningSlurmd>& slurmd) {
  const NodeChoice choice = choose_node(target, sources, slurmd);
  const auto cluster = Cluster::read(target.files, target.slurm_conf, pinfold_release_of(target.release));
  target.files.find(path_beside(target.slurm_conf, kIgnoreFile));  // so that a capture has it
  if (cluster->find(choice)) return cluster->configured(choice);
  auto found = sources.live() ? find_live_dynamic_node(target, *cluster, choice, slurmd)
                              : assume_dynamic_node(target, *cluster, choice);
  return found ? std::move(*found) : cluster->configured(choice);  // throws the error for an unknown node
}

// Under SlurmdSpecOverride, slurmd reserves the cores that its cgroup lacks, and tells slurmctld.
void take_overridden_reservation(TargetNode& target) {
  const HostFacts& facts = target.facts;
  Reservation& reservation = target.configured->config.reservation;
  if (facts.slurmctld) {
    reservation.threads = facts.slurmctld->reservation.threads;
    reservation.core_count = facts.slurmctld->reservation.core_count;
  } else if (facts.cgroup_cpus) {
    const Machine machine = target.machine();
    const CoreSet lacking = machine.cores_of(machine.topology().online - *facts.cgroup_cpus);
    if (!lacking.empty()) reservation.threads = machine.threads_of(lacking);
  }
}

TargetNode load(const Sources& sources, bool needs_config, bool asks_slurmctld) {
  TargetNode target = load_hardware(sources);
  if (!sources.release.empty()) target.release = parse_release(sources.release);
  const auto slurmd = sources.live() ? find_slurmd(named_node(sources)) : std::nullopt;

  needs_config = needs_config || !sources.node.empty();
  const bool has_config_here = sources.live() && !default_conf(slurmd).empty();
  if (!sources.conf.empty() || has_config_here || (needs_config && target.slurm_conf.empty())) {
    target.slurm_conf = find_slurm_conf(sources, slurmd);
    target.files = config_files_on_disk(sources, target.slurm_conf);
  }
  if (target.slurm_conf.empty()) {
    if (sources.live()) target.facts = facts_of_this_machine(nullptr, slurmd);
    return target;
  }

  ConfiguredNode configured = load_config(target, sources, slurmd);
  HostFacts& facts = target.facts;
  if (sources.live()) {
    facts = facts_of_this_machine(&configured, slurmd);
    if (asks_slurmctld) facts.slurmctld = ask_slurmctld(target.slurm_conf, configured.node);
    if (configured.dynamic) facts.dynamic_line = configured.node_line.line.text();
  }
  set_config(target, std::move(configured));
  return target;
}

}  // namespace

std::string named_node(const Sources& sources) {
  if (!sources.node.empty() || !sources.live()) return sources.node;
  return own_environment().get("SLURMD_NODENAME");
}

TargetNode load_hardware(const Sources& sources) {
  if (!sources.capture.empty()) return load_capture(sources.capture);
  if (sources.live()) return {pinfold_built_for(), "", {}, {}, Hwloc::of_this_machine(), {}};
  TargetNode target{pinfold_built_for(), "", {}, {}, load_topology_source(sources.topology), {}};
  const bool gives_memory =
      is_present(sources.topology) || sources.topology.find("memory=") != std::string::npos;
  target.facts = facts_of_topology(target.hwloc, gives_memory);
  return target;
}

std::string find_slurm_conf(const Sources& sources, const std::optional<RunningSlurmd>& slurmd) {
  std::string path = sources.conf.empty() ? default_conf(slurmd) : sources.conf;
  if (path.empty())
    throw Error("there is no slurm.conf in the usual places: name it with --conf or SLURM_CONF");
  return path;
}

ConfigFiles config_files_on_disk(const Sources& sources, const std::string& slurm_conf) {
  ConfigFiles files;
  for (const std::string& root : sources.include_roots) {
    if (!root.starts_with('/'))
      throw Error("--include-root takes an absolute path, and '{}' is not one", root);
    const std::size_t equals = root.find('=');
    const bool has_place = equals != std::string::npos;
    files.move_directory(root.substr(0, equals),
                         has_place ? root.substr(equals + 1) : path_beside(slurm_conf, ""));
  }
  return files;
}

void set_config(TargetNode& target, ConfiguredNode configured) {
  if (target.facts.slurmd_has_hwloc == false) {
    configured.config.numbering.socket = Numbering::Socket::package;
    configured.config.numbering.drops_efficiency_cores = false;
  }
  target.configured = std::move(configured);
  if (target.configured->overrides_reservation()) take_overridden_reservation(target);
}

CoreSet TargetNode::reserved_cores(const Machine& machine) const {
  return configured ? configured->config.reservation.cores(machine) : CoreSet();
}

Machine TargetNode::machine() const {
  if (configured) {
    const NodeConfig& config = configured->config;
    Topology topology = hwloc.topology(config.numbering);
    const Geometry geometry = effective_geometry(topology, config.geometry, configured->overrides);
    return {std::move(topology), geometry, config.numbering};
  }
  const pinfold_release traits = pinfold_release_of(release);
  const Numbering numbering{Numbering::Socket::package, traits.drops_efficiency_cores,
                            traits.skips_unused_threads};
  Topology topology = hwloc.topology(numbering);
  Geometry geometry = topology.detected();
  // If the sockets are uneven, Slurm's rounding would leave cores out. One socket for all cores keeps them.
  if (geometry.cores() != topology.core_count()) {
    geometry = {1, topology.core_count(), geometry.threads_per_core, geometry.cpus};
  }
  return {std::move(topology), geometry, numbering};
}

Machine TargetNode::registered_machine() const {
  Machine numbered = machine();
  if (!configured || !configured->config.release.redraws_sockets) return numbered;
  if (configured->overrides || configured->dynamic || configured->selects_whole_nodes()) return numbered;
  const Geometry hardware = numbered.topology().detected();
  Geometry geometry = numbered.geometry();
  const bool one_socket_a_cpu =
      geometry.sockets == hardware.cpus && configured->config.release.skips_unused_threads;
  if (geometry.cores() != hardware.cores() || one_socket_a_cpu) return numbered;
  geometry.sockets = hardware.sockets;
  geometry.cores_per_socket = hardware.cores_per_socket;
  return {numbered.topology(), geometry, configured->config.numbering};
}

TargetNode load_target(const Sources& sources, bool needs_config) {
  return load(sources, needs_config, false);
}

TargetNode load_target_with_slurmctld(const Sources& sources) { return load(sources, true, true); }

}  // namespace pinfold
