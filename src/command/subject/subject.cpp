#include "command/subject/subject.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>

#include "base/files.h"
#include "command/live/slurmctld.h"
#include "command/slurmconf/release.h"
#include "command/subject/capture_format.h"
#include "model/locality.h"

namespace pinfold {
namespace {

std::string from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// The last two are where a configless slurmd keeps its copy.
std::string default_conf() {
  if (std::string named = from_environment("SLURM_CONF"); !named.empty()) return named;
  for (const char* path : {SLURM_PREFIX "/etc/slurm.conf", "/etc/slurm/slurm.conf",
                           "/run/slurm/conf/slurm.conf", "/var/spool/slurmd/conf-cache/slurm.conf"}) {
    if (access(path, F_OK) == 0) return path;
  }
  return "";
}

NodeChoice choose_node(const Sources& sources) {
  if (!sources.node.empty() || !sources.live()) return {sources.node};
  if (std::string name = from_environment("SLURMD_NODENAME"); !name.empty()) return {name};
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string_view name = host.data();
  return {std::string(name.substr(0, name.find('.'))), true};
}

// hwloc would build a synthetic machine of any size, for as long as that takes.
void check_synthetic_size(std::string_view description) {
  constexpr std::uint64_t kMostThreads = 8192;
  std::uint64_t threads = 1;
  for (const std::string_view level : split(description, " ")) {
    const std::string_view named = level.substr(0, level.find_first_of("(["));
    const std::string digits(named.substr(named.find(':') + 1));
    threads *= std::clamp<std::uint64_t>(std::strtoull(digits.c_str(), nullptr, 0), 1, kMostThreads + 1);
    if (threads > kMostThreads) throw Error("the node has more than the limit of {} CPUs", kMostThreads);
  }
}

Hwloc load_topology(const std::string& source) {
  std::error_code error;
  if (const auto path = std::filesystem::canonical(source, error); !error) {
    return Hwloc::of_xml(read_file(path, kLargestConfig));
  }
  check_synthetic_size(source);
  return Hwloc::of_synthetic(source);
}

// A topology does not say which file is which GPU. A line is taken to mean a GPU for which its Cores= is
// right, or else the one that it names best when read as kernel CPUs, as abstract threads, or as it stands.
CpuSet likely_location(const Machine& machine, const Facts& facts, GresDevice device) {
  std::vector<CpuSet> places;
  for (const Gpu& gpu : facts.gpus) places.push_back(gpu.location.cpus);
  if (places.empty() || device.name != "gpu") places = machine.topology().packages;
  if (device.cores.empty()) return {};

  const std::array readings = {machine.cpus_of(device.cores), CpuSet(device.cores.bits()),
                               machine.cpus_of(machine.cores_of(ThreadSet(device.cores.bits())))};
  const auto fit = [&](const CpuSet& place) {
    const CpuSet package = machine.topology().packages_of(place);
    device.location.cpus = place;
    const bool in_range = device.cores.within(machine.all_cores());
    return std::tuple(in_range && !cores_are_wrong(machine, device),
                      in_range && readings[0].meets(place) && readings[0].within(package),
                      readings[1].within(package) && readings[1].size() == package.size(),
                      readings[2].within(package), readings[1].within(package),
                      (readings[0] & package).size());
  };
  return *std::ranges::max_element(places, {}, fit);
}

}  // namespace

Machine Subject::machine() const {
  const pinfold_release traits = pinfold_release_of(release);
  const Numbering numbering = site ? site->config.numbering
                                   : Numbering{Numbering::Socket::package, traits.drops_efficiency_cores,
                                               traits.skips_unused_threads};
  Topology topology = hwloc.topology(numbering);
  Geometry geometry =
      site ? effective_geometry(topology, site->config.geometry, site->overrides) : topology.detected();
  // Slurm's rounding would hide cores of uneven sockets.
  if (!site && geometry.cores() != topology.core_count()) {
    geometry = {1, topology.core_count(), geometry.threads_per_core, geometry.cpus};
  }
  return {std::move(topology), geometry, numbering};
}

std::vector<GresDevice> Subject::devices(const Machine& machine) const {
  std::vector<GresDevice> devices;
  std::vector<GresRecord> records;
  const std::vector<GresLine> none;
  for (const GresLine& line : site ? site->gres : none) {
    GresDevice device{"", {}, line.name, static_cast<unsigned>(records.size()), line.cores, {}};
    if (facts.topology_only) device.location.cpus = likely_location(machine, facts, device);
    for (const std::string& path : line.files) {
      GresDevice& added = devices.emplace_back(device);
      added.path = path;
      if (const auto file = facts.files.find(path); file != facts.files.end()) {
        added.id = file->second.id.value_or(DeviceId{});
        added.location = file->second.location;
      }
    }
    records.push_back({line.name, line.cores, line.count(), line.multiple_files});
  }
  share_locations(devices, records);
  return devices;
}

Subject load_subject(const Sources& sources, bool needs_config) {
  Subject subject = !sources.capture.empty()
                        ? load_capture(sources.capture)
                        : Subject{pinfold_built_for(),
                                  "",
                                  {},
                                  {},
                                  sources.live() ? Hwloc::of_this_machine() : load_topology(sources.topology),
                                  {}};
  NodeChoice choice = choose_node(sources);
  if (subject.site && choice.name.empty()) choice.name = subject.site->node;
  if (!sources.release.empty()) subject.release = parse_release(sources.release);

  if (!sources.conf.empty()) {
    subject.slurm_conf = sources.conf;
    subject.files = ConfigFiles();
  } else if (sources.capture.empty() && (sources.live() || needs_config || !sources.node.empty())) {
    subject.slurm_conf = default_conf();
  }
  if (!subject.slurm_conf.empty()) {
    subject.site = read_site(subject.files, subject.slurm_conf, choice, pinfold_release_of(subject.release));
  } else if (needs_config || !sources.node.empty()) {
    throw Error("there is no slurm.conf in the usual places: name it with --conf or SLURM_CONF");
  }

  if (sources.live()) subject.facts = facts_of_this_machine(subject.site ? &*subject.site : nullptr);
  if (!sources.topology.empty()) subject.facts = facts_of_topology(subject.hwloc);
  return subject;
}

Subject load_subject_with_slurmctld(const Sources& sources) {
  Subject subject = load_subject(sources, true);
  if (sources.live()) subject.facts.slurmctld = ask_slurmctld(subject.slurm_conf, subject.site.value().node);
  return subject;
}

}  // namespace pinfold
