// Which CPUs are near which devices.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/gres.h"
#include "model/machine.h"

namespace pinfold {

// How near some CPUs are to some GPUs, from the nearest on. The first three are "local": each GPU has some
// of the CPUs in that part of the node, and each CPU has a GPU there.
enum class Nearness : unsigned {
  cache,
  numa_node,
  socket,
  partial,  // each GPU has a CPU on its socket, but some CPUs are on a socket without any of the GPUs
  remote,   // some GPU has no CPU on its socket
  unknown
};
inline constexpr std::array kLocalLevels{Nearness::cache, Nearness::numa_node, Nearness::socket};
inline constexpr unsigned kNearnessCount = number(Nearness::unknown) + 1;

// As JSON has it: cache, numa, socket, partial, remote or unknown.
const char* nearness_name(Nearness nearness);
// What metrics say of a task that has no devices to be near.
inline constexpr const char* kNoDevices = "none";

// The one verdict on a task, for the log, --show-binding, `plan`, `audit` and the metrics.
struct Proximity {
  Nearness nearness = Nearness::unknown;
  unsigned gpus = 0;
  unsigned remote_gpus = 0;
  unsigned cpus = 0;
  unsigned local_cpus = 0;  // on the socket of one of the GPUs
  // Two ways in which a local task can still be slow. In the first its GPUs are on several NUMA nodes, so any
  // of its threads may be far from the GPU that it uses. In the second it is on their socket, but not on
  // their NUMA node.
  bool spans_numa_nodes = false;
  bool leaves_numa_node = false;

  bool local() const { return nearness <= Nearness::socket; }
  bool far() const { return nearness == Nearness::partial || nearness == Nearness::remote; }
  // "numa", "partial: 4 of 5 CPUs are local", "remote", or "remote: 2 of 4 GPUs".
  std::string text() const;
  // The same for people, with those two cases spelt out.
  std::string plain_text() const;
  bool operator==(const Proximity&) const = default;
};

// The CPUs that share a socket, a NUMA node and a cache with some devices. Each set lies inside the one
// before. All are empty where no location is known.
struct Reach {
  CpuSet package;
  CpuSet numa_node;  // the package again, if the devices are on no single NUMA node
  CpuSet cache{};    // empty unless each device is beside one cache
  bool numa_node_known = false;

  bool known() const { return !package.empty(); }
  bool local(const CpuSet& cpus) const { return known() && cpus.within(package); }
  // The CPUs at one of kLocalLevels.
  const CpuSet& at(Nearness level) const {
    if (level == Nearness::cache) return cache;
    return level == Nearness::numa_node ? numa_node : package;
  }
  // The nearest level whose CPUs pass the test, or else `remote`.
  Nearness nearest_level(const auto& test) const {
    for (const Nearness level : kLocalLevels) {
      if (test(at(level))) return level;
    }
    return Nearness::remote;
  }
  Nearness level_with_all(const CpuSet& cpus) const;
  Nearness level_with_any(const CpuSet& cpus) const;
  bool operator==(const Reach&) const = default;
};

// For a device that is beside these CPUs.
Reach reach_from(const Topology& topology, const CpuSet& beside);

class Locality {
 public:
  Locality(const Machine& machine, std::span<const GresDevice> devices);

  // The verdict goes by the GPU that is farthest from the CPUs. Without GPUs it goes by another GRES, and
  // without any there is none.
  std::optional<Proximity> judge(const Grants& grants, const CpuSet& cpus) const;

  // The CPUs that are near at least one granted device of each GRES name. Where GPUs and NICs have no such
  // CPU in common, the GPUs decide.
  Reach reach(const Grants& grants) const;
  // The same for each of many. Empty grants stand for unknown devices.
  std::vector<Reach> reaches(std::span<const Grants> grants) const;
  // Whether all of these CPUs are as near to each granted device as can be, so that moving a task gains
  // nothing.
  bool all_near(const Grants& grants, const CpuSet& cpus) const;

 private:
  struct Member {
    Gres gres;
    Reach reach;
  };
  // The GRES of one name.
  struct Kind {
    std::string name;
    std::vector<Member> members;
  };
  std::vector<Kind> kinds_;  // GPUs first
};

// The CPUs beside a device: by the bus, or else by its Cores=. Empty where neither says.
CpuSet cpus_beside(const Machine& machine, const GresDevice& device);
inline CpuSet socket_beside(const Machine& machine, const GresDevice& device) {
  return machine.topology().packages_of(cpus_beside(machine, device));
}

// Cores= omits cores of the device's package and names cores of another.
bool cores_are_wrong(const Machine& machine, const GresDevice& device);

// The Cores= for a device beside these CPUs: whole sockets of the node line, as Slurm requires.
CoreSet right_cores(const Machine& machine, const CpuSet& beside);

}  // namespace pinfold
