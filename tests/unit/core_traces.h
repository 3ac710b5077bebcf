// Traces of what slurmctld gave jobs, replayed through the real chooser. Nearness is judged here from the
// machine's shape alone, with none of the product's code.
#pragma once

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "coremap/core_map.h"
#include "place/core_choice.h"
#include "system/hwloc.h"

namespace pinfold {

// A machine of one thread a core, whose parts are runs of cores.
struct TraceMachine {
  unsigned cores = 0;
  unsigned package_size = 0;
  unsigned numa_size = 0;
  unsigned cache_size = 0;
  std::vector<unsigned> gpu_numa_nodes{};
  std::vector<unsigned> gpu_caches{};  // none unless each GPU is wired to one
  bool numa_as_socket = false;
  bool has_cores_in_gres_conf = true;

  unsigned socket_size() const { return numa_as_socket ? numa_size : package_size; }
  unsigned gpu_socket(unsigned gpu) const { return gpu_numa_nodes.at(gpu) * numa_size / socket_size(); }
  static CoreSet run(unsigned index, unsigned size) {
    return CoreSet::first((index + 1) * size) - CoreSet::first(index * size);
  }

  Machine machine() const {
    const Numbering numbering{numa_as_socket ? Numbering::Socket::numa_node : Numbering::Socket::package};
    const std::string shape = formatted("package:{} group:{} [numa] l3:{} core:{} pu:1", cores / package_size,
                                        package_size / numa_size, numa_size / cache_size, cache_size);
    const Geometry geometry{cores / socket_size(), socket_size(), 1, cores};
    return {Hwloc::of_synthetic(shape).topology(numbering), geometry, numbering};
  }

  std::vector<GresDevice> devices(const Machine& model) const {
    std::vector<GresDevice> gpus;
    for (unsigned gpu = 0; gpu < gpu_numa_nodes.size(); ++gpu) {
      CoreSet beside = run(gpu_numa_nodes[gpu], numa_size);
      if (!gpu_caches.empty()) beside = run(gpu_caches.at(gpu), cache_size);
      const CoreSet configured = has_cores_in_gres_conf ? run(gpu_socket(gpu), socket_size()) : CoreSet();
      gpus.push_back({formatted("/dev/gpu{}", gpu),
                      {false, 195, gpu},
                      "gpu",
                      gpu,
                      configured,
                      {"", model.cpus_of(beside)},
                      gpu});
    }
    return gpus;
  }
};

inline const std::map<std::string, TraceMachine> kTraceMachines{
    {"xeon", {48, 24, 24, 24, {0, 0, 0, 0, 1, 1, 1, 1}}},
    {"dgx-a100", {128, 64, 16, 4, {3, 3, 1, 1, 7, 7, 5, 5}}},
    {"epyc", {64, 64, 16, 8, {3, 2, 1, 0}}},
    {"ex235a", {64, 64, 16, 8, {3, 3, 1, 1, 0, 0, 2, 2}, {6, 7, 2, 3, 0, 1, 4, 5}}},
    {"genoa", {192, 96, 24, 8, {0, 1, 2, 3, 4, 5, 6, 7}}},
    {"grace", {288, 72, 72, 72, {0, 1, 2, 3}}},
};

// From a name such as dgx-a100.no-cores.1.
inline TraceMachine machine_of_trace(std::string_view name) {
  const auto known = kTraceMachines.find(std::string(name.substr(0, name.find('.'))));
  if (known == kTraceMachines.end()) throw Error("'{}' starts with the name of no known machine", name);
  TraceMachine machine = known->second;
  machine.numa_as_socket = name.find(".numa-as-socket") != std::string_view::npos;
  machine.has_cores_in_gres_conf = name.find(".no-cores") == std::string_view::npos;
  return machine;
}

// A job's start, or without cores its end.
struct TraceEvent {
  std::string job;
  std::string node{};
  CoreSet cores{};
  std::vector<unsigned> gpus{};
};

// Lines of `TIME start JOB node=NAME cores=LIST gpus=LIST` and `TIME end JOB`.
inline std::vector<TraceEvent> parse_trace(std::string_view text) {
  std::vector<TraceEvent> events;
  for (const std::string_view line : split(text, "\n")) {
    const auto fields = split(line, " ");
    const bool starts = fields.size() == 6 && fields[1] == "start" && fields[3].starts_with("node=") &&
                        fields[4].starts_with("cores=") && fields[5].starts_with("gpus=");
    if (!starts && (fields.size() != 3 || fields[1] != "end")) throw Error("'{}' is no start or end", line);
    TraceEvent& event = events.emplace_back(TraceEvent{std::string(fields[2])});
    if (!starts) continue;
    event.node = fields[3].substr(5);
    event.cores = CoreSet::parse(fields[4].substr(6));
    for (const Core gpu : CoreSet::parse(fields[5].substr(5))) event.gpus.push_back(number(gpu));
  }
  return events;
}

// A model of a full queue on one node: the lowest free GPUs, and the lowest free cores, first on the GPUs'
// sockets where gres.conf names them. The seed also decides the mix of jobs.
inline std::vector<TraceEvent> draw_trace(const TraceMachine& machine, unsigned seed, unsigned jobs) {
  std::mt19937 dice(seed);
  const auto below = [&](std::size_t end) { return static_cast<unsigned>(dice() % end); };
  const auto all_gpus = static_cast<unsigned>(machine.gpu_numa_nodes.size());
  const unsigned share = machine.cores / all_gpus;
  const unsigned percent_without_gpus = below(40);
  const unsigned percent_with_several = 5 + below(25);
  const unsigned widest = share + below(share);

  std::vector<TraceEvent> events;
  std::vector<TraceEvent> running;
  CoreSet free = CoreSet::first(machine.cores);
  std::set<unsigned> idle;
  for (unsigned gpu = 0; gpu < all_gpus; ++gpu) idle.insert(gpu);
  for (unsigned job = 1; job <= jobs; ++job) {
    unsigned gpus = below(100) < percent_with_several ? 2U << below(2) : 1;
    if (below(100) < percent_without_gpus) gpus = 0;
    const unsigned count = std::min(machine.cores, std::max(1U, gpus) * (1 + below(widest)));
    while (free.size() < count || idle.size() < gpus) {
      const auto ending = running.begin() + below(running.size());
      free |= ending->cores;
      idle.insert(ending->gpus.begin(), ending->gpus.end());
      events.push_back({ending->job});
      running.erase(ending);
    }
    TraceEvent start{std::to_string(job), "n1"};
    CoreSet preferred;
    while (start.gpus.size() < gpus) {
      start.gpus.push_back(idle.extract(idle.begin()).value());
      if (!machine.has_cores_in_gres_conf) continue;
      const CoreSet socket = TraceMachine::run(machine.gpu_socket(start.gpus.back()), machine.socket_size());
      if (!preferred.meets(socket) && free.meets(socket)) start.cores.add(*(free & socket).begin());
      preferred |= socket;
    }
    for (const CoreSet& source : {free & preferred, free}) {
      for (const Core core : source) {
        if (start.cores.size() < count) start.cores.add(core);
      }
    }
    free -= start.cores;
    events.push_back(running.emplace_back(start));
  }
  return events;
}

// How one job's cores lie to its GPUs.
struct JobLocality {
  bool core_on_each_numa_node = true;
  bool all_on_numa_nodes = false;  // and some on each
  bool all_on_packages = false;    // likewise
  unsigned caches = 0;

  JobLocality(const TraceMachine& machine, const CoreSet& cores, const std::vector<unsigned>& gpus) {
    const auto parts = [&](unsigned size) {
      std::set<unsigned> indexes;
      for (const Core core : cores) indexes.insert(number(core) / size);
      return indexes;
    };
    std::set<unsigned> numa_nodes;
    std::set<unsigned> packages;
    for (const unsigned gpu : gpus) {
      numa_nodes.insert(machine.gpu_numa_nodes.at(gpu));
      packages.insert(machine.gpu_numa_nodes[gpu] * machine.numa_size / machine.package_size);
    }
    core_on_each_numa_node = std::ranges::includes(parts(machine.numa_size), numa_nodes);
    all_on_numa_nodes = parts(machine.numa_size) == numa_nodes;
    all_on_packages = parts(machine.package_size) == packages;
    caches = static_cast<unsigned>(parts(machine.cache_size).size());
  }

  bool worse_in_any_way_than(const JobLocality& other) const {
    return (!core_on_each_numa_node && other.core_on_each_numa_node) ||
           (!all_on_numa_nodes && other.all_on_numa_nodes) || (!all_on_packages && other.all_on_packages);
  }
};

struct TraceFigures {
  unsigned jobs = 0;
  unsigned caches = 0;
  // The rest count GPU jobs.
  unsigned gpu_jobs = 0;
  unsigned core_on_each_numa_node = 0;
  unsigned all_on_numa_nodes = 0;
  unsigned all_on_packages = 0;
  unsigned farther = 0;             // than slurmctld had put them, by any of those three
  std::vector<std::string> misses;  // each job without a core on a GPU's NUMA node, and why

  double percent(unsigned count) const { return 100.0 * count / std::max(1U, gpu_jobs); }
};

enum class TraceChooser { slurmctld, socket, node };

inline std::string why_missed(const TraceMachine& machine, const TraceEvent& job, const CoreSet& free,
                              TraceChooser chooser) {
  std::set<unsigned> numa_nodes;
  for (const unsigned gpu : job.gpus) {
    const CoreSet socket = TraceMachine::run(machine.gpu_socket(gpu), machine.socket_size());
    if (chooser == TraceChooser::socket && !socket.meets(job.cores))
      return "slurmctld gave it no core on a GPU's socket";
    numa_nodes.insert(machine.gpu_numa_nodes[gpu]);
  }
  for (const unsigned numa_node : numa_nodes) {
    if (!free.meets(TraceMachine::run(numa_node, machine.numa_size)))
      return "other jobs held all of a GPU's NUMA node";
  }
  return "it has too few cores for its GPUs' NUMA nodes";
}

inline JobCores cores_of_job(const TraceMachine& shape, const TraceEvent& event) {
  JobCores job{0, identity_pairs(event.cores), Grants(shape.gpu_numa_nodes.size())};
  for (const unsigned gpu : event.gpus) job.grants.at(gpu) = true;
  return job;
}

inline TraceFigures replay(const TraceMachine& shape, const std::vector<TraceEvent>& events,
                           TraceChooser chooser) {
  const Machine machine = shape.machine();
  const std::vector<GresDevice> devices = shape.devices(machine);
  std::map<std::string, TraceEvent> running;  // with their real cores
  TraceFigures figures;
  for (const TraceEvent& event : events) {
    running.erase(event.job);
    if (event.cores.empty()) continue;
    if (!event.cores.within(machine.all_cores()))
      throw Error("job {} has cores that the machine lacks", event.job);
    CoreDemand demand{event.cores,
                      {},
                      machine.all_cores(),
                      cores_of_job(shape, event).grants,
                      {},
                      chooser == TraceChooser::node};
    std::vector<JobCores> neighbours;
    for (const auto& [id, other] : running) {
      if (other.node != event.node) continue;
      demand.free -= other.cores;
      neighbours.push_back(cores_of_job(shape, other));
    }
    demand.neighbours = neighbours;
    CoreSet& real = (running[event.job] = event).cores;
    if (chooser != TraceChooser::slurmctld) real = real_cores(choose_cores(machine, devices, demand));
    if (real.size() != event.cores.size() || !real.within(demand.free)) {
      throw Error("job {} got cores '{}' of the free '{}'", event.job, real.list(), demand.free.list());
    }

    const JobLocality locality(shape, real, event.gpus);
    ++figures.jobs;
    figures.caches += locality.caches;
    if (event.gpus.empty()) continue;
    ++figures.gpu_jobs;
    figures.core_on_each_numa_node += locality.core_on_each_numa_node ? 1 : 0;
    figures.all_on_numa_nodes += locality.all_on_numa_nodes ? 1 : 0;
    figures.all_on_packages += locality.all_on_packages ? 1 : 0;
    figures.farther += locality.worse_in_any_way_than({shape, event.cores, event.gpus}) ? 1 : 0;
    if (locality.core_on_each_numa_node) continue;
    figures.misses.push_back(
        formatted("job {}: {}", event.job, why_missed(shape, event, demand.free, chooser)));
  }
  return figures;
}

}  // namespace pinfold
