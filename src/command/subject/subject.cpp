#include "command/subject/subject.h"

#include <unistd.h>

#include <cstdlib>

#include "command/live/slurmctld.h"
#include "command/slurmconf/cluster.h"
#include "command/slurmconf/release.h"
#include "command/subject/capture_format.h"
#include "command/subject/dynamic_node.h"
#include "command/subject/guessed_locations.h"
#include "command/subject/topology_source.h"

namespace pinfold {
namespace {

// Where a configless slurmd keeps its copy.
constexpr const char* kFetchedConf = "/run/slurm/conf/slurm.conf";
constexpr const char* kCachedConf = "/var/spool/slurmd/conf-cache/slurm.conf";

std::string from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_file(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

// Empty where there is none.
std::string default_conf(const std::optional<RunningSlurmd>& slurmd) {
  if (std::string named = from_environment("SLURM_CONF"); !named.empty()) return named;
  if (slurmd && slurmd->configless && is_file(kFetchedConf)) return kFetchedConf;
  if (slurmd && is_file(slurmd->conf)) return slurmd->conf;
  for (const char* path :
       {SLURM_PREFIX "/etc/slurm.conf", "/etc/slurm/slurm.conf", kFetchedConf, kCachedConf}) {
    if (is_file(path)) return path;
  }
  return "";
}

NodeChoice choose_node(const Subject& subject, const Sources& sources,
                       const std::optional<RunningSlurmd>& slurmd) {
  if (std::string name = named_node(sources); !name.empty()) return {name};
  if (subject.site) return {subject.site->node};  // a capture's
  if (!sources.live()) return {};
  if (slurmd && !slurmd->node.empty()) return {slurmd->node};
  return {short_hostname(), true};
}

Site load_site(Subject& subject, const Sources& sources, const std::optional<RunningSlurmd>& slurmd) {
  const NodeChoice choice = choose_node(subject, sources, slurmd);
  const auto cluster = Cluster::read(subject.files, subject.slurm_conf, pinfold_release_of(subject.release));
  subject.files.find(path_beside(subject.slurm_conf, kIgnoreFile));  // so that a capture has it
  if (cluster->find(choice)) return cluster->site(choice);
  auto found = sources.live() ? find_live_dynamic_node(subject, *cluster, choice, slurmd)
                              : assume_dynamic_node(subject, *cluster, choice);
  return found ? std::move(*found) : cluster->site(choice);  // which says that there is none
}

// Under SlurmdSpecOverride, slurmd reserves the cores that its cgroup lacks, and tells slurmctld.
void take_overridden_reservation(Subject& subject) {
  const Facts& facts = subject.facts;
  Reservation& reservation = subject.site->config.reservation;
  if (facts.slurmctld) {
    reservation.threads = facts.slurmctld->reservation.threads;
    reservation.core_count = facts.slurmctld->reservation.core_count;
  } else if (facts.cgroup_cpus) {
    const Machine machine = subject.machine();
    const CoreSet lacking = machine.cores_of(machine.topology().online - *facts.cgroup_cpus);
    if (!lacking.empty()) reservation.threads = machine.threads_of(lacking);
  }
}

Subject load(const Sources& sources, bool needs_config, bool asks_slurmctld) {
  Subject subject = load_hardware(sources);
  if (!sources.release.empty()) subject.release = parse_release(sources.release);
  const auto slurmd = sources.live() ? find_slurmd(named_node(sources)) : std::nullopt;

  needs_config = needs_config || !sources.node.empty();
  const bool has_config_here = sources.live() && !default_conf(slurmd).empty();
  if (!sources.conf.empty() || has_config_here || (needs_config && subject.slurm_conf.empty())) {
    subject.slurm_conf = find_slurm_conf(sources, slurmd);
    subject.files = config_files_on_disk(sources, subject.slurm_conf);
  }
  if (subject.slurm_conf.empty()) {
    if (sources.live()) subject.facts = facts_of_this_machine(nullptr, slurmd);
    return subject;
  }

  Site site = load_site(subject, sources, slurmd);
  Facts& facts = subject.facts;
  if (sources.live()) {
    facts = facts_of_this_machine(&site, slurmd);
    if (asks_slurmctld) facts.slurmctld = ask_slurmctld(subject.slurm_conf, site.node);
    if (site.dynamic) facts.dynamic_line = site.node_line.line.text();
  }
  set_site(subject, std::move(site));
  return subject;
}

}  // namespace

std::string named_node(const Sources& sources) {
  if (!sources.node.empty() || !sources.live()) return sources.node;
  return from_environment("SLURMD_NODENAME");
}

Subject load_hardware(const Sources& sources) {
  if (!sources.capture.empty()) return load_capture(sources.capture);
  if (sources.live()) return {pinfold_built_for(), "", {}, {}, Hwloc::of_this_machine(), {}};
  Subject subject{pinfold_built_for(), "", {}, {}, load_topology_source(sources.topology), {}};
  const bool gives_memory =
      is_file(sources.topology) || sources.topology.find("memory=") != std::string::npos;
  subject.facts = facts_of_topology(subject.hwloc, gives_memory);
  return subject;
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
    if (!root.starts_with('/')) throw Error("--include-root takes an absolute path, and '{}' is none", root);
    const std::size_t equals = root.find('=');
    const bool has_place = equals != std::string::npos;
    files.move_directory(root.substr(0, equals),
                         has_place ? root.substr(equals + 1) : path_beside(slurm_conf, ""));
  }
  return files;
}

void set_site(Subject& subject, Site site) {
  if (subject.facts.slurmd_has_hwloc == false) {
    site.config.numbering.socket = Numbering::Socket::package;
    site.config.numbering.drops_efficiency_cores = false;
  }
  subject.site = std::move(site);
  if (subject.site->overrides_reservation()) take_overridden_reservation(subject);
}

Machine Subject::machine() const {
  if (site) {
    const NodeConfig& config = site->config;
    Topology topology = hwloc.topology(config.numbering);
    const Geometry geometry = effective_geometry(topology, config.geometry, site->overrides);
    return {std::move(topology), geometry, config.numbering};
  }
  const pinfold_release traits = pinfold_release_of(release);
  const Numbering numbering{Numbering::Socket::package, traits.drops_efficiency_cores,
                            traits.skips_unused_threads};
  Topology topology = hwloc.topology(numbering);
  Geometry geometry = topology.detected();
  // Slurm's rounding would hide cores of uneven sockets.
  if (geometry.cores() != topology.core_count()) {
    geometry = {1, topology.core_count(), geometry.threads_per_core, geometry.cpus};
  }
  return {std::move(topology), geometry, numbering};
}

Machine Subject::registered_machine() const {
  Machine numbered = machine();
  if (!site || !site->config.release.redraws_sockets) return numbered;
  if (site->overrides || site->dynamic || site->selects_whole_nodes()) return numbered;
  const Geometry hardware = numbered.topology().detected();
  Geometry geometry = numbered.geometry();
  const bool one_socket_a_cpu =
      geometry.sockets == hardware.cpus && site->config.release.skips_unused_threads;
  if (geometry.cores() != hardware.cores() || one_socket_a_cpu) return numbered;
  geometry.sockets = hardware.sockets;
  geometry.cores_per_socket = hardware.cores_per_socket;
  return {numbered.topology(), geometry, site->config.numbering};
}

std::vector<GresDevice> Subject::devices(const Machine& machine) const {
  if (!site) return {};
  std::vector<GresDevice> devices;
  std::vector<GresRecord> records;
  std::map<std::string, unsigned> next_index;
  for (const GresLine& line : site->gres) {
    unsigned& index = next_index[line.name];
    for (const std::string& path : line.files) {
      GresDevice& device = devices.emplace_back();
      device.path = path;
      device.name = line.name;
      device.record = static_cast<unsigned>(records.size());
      device.cores = line.cores;
      device.index = line.multiple_files ? index : index++;
      if (const auto file = facts.files.find(path); file != facts.files.end()) {
        device.id = file->second.id.value_or(DeviceId{});
        device.location = file->second.location;
      }
    }
    if (line.multiple_files) ++index;
    records.push_back({line.name, line.cores, line.count(), line.multiple_files});
  }
  if (facts.topology_only) guess_locations(machine, facts.gpus, devices);
  share_locations(devices, records);
  if (facts.detected && site->autodetects) return with_detected(devices, *facts.detected);
  return devices;
}

Subject load_subject(const Sources& sources, bool needs_config) { return load(sources, needs_config, false); }

Subject load_subject_with_slurmctld(const Sources& sources) { return load(sources, true, true); }

}  // namespace pinfold
