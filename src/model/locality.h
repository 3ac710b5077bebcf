// Which CPUs are near which devices.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/gres.h"
#include "model/machine.h"

namespace pinfold {

// What some CPUs all share with a device, from the nearest on. All but the last two are "local".
enum class Nearness { cache, numa_node, socket, remote, unknown };

// As JSON has it: cache, numa, socket, remote or unknown.
const char* nearness_name(Nearness nearness);
// What metrics say of a task that has no devices to be near.
inline constexpr const char* kNoDevices = "none";

// The CPUs from which a set of devices is near, each set inside the one before. All are empty where no
// location is known.
struct Reach {
  CpuSet package;
  CpuSet numa_node;  // the package again, if the devices are on no single NUMA node
  CpuSet cache{};    // empty unless each device is beside one cache
  bool numa_node_known = false;

  bool known() const { return !package.empty(); }
  bool local(const CpuSet& cpus) const { return known() && cpus.within(package); }
  Nearness nearness(const CpuSet& cpus) const;
  bool operator==(const Reach&) const = default;
};

class Locality {
 public:
  Locality(const Machine& machine, std::span<const GresDevice> devices);

  // Near some device of each kind. Where GPUs and NICs have no CPU in common, the GPUs decide.
  Reach reach(const Grants& grants) const;
  // The same for each of many. Empty grants stand for unknown devices.
  std::vector<Reach> reaches(std::span<const Grants> grants) const;
  // Whether any choice among these CPUs and devices is as near as any other.
  bool all_near(const Grants& grants, const CpuSet& cpus) const;

 private:
  struct Member {
    unsigned device;
    Reach reach;
  };
  // The devices of one GRES name whose location is known.
  struct Kind {
    std::string name;
    std::vector<Member> members;
  };
  std::vector<Kind> kinds_;  // GPUs first
};

// The CPUs beside a device: by the bus, or else by its Cores=. Empty where neither says.
CpuSet cpus_beside(const Machine& machine, const GresDevice& device);

// Cores= omits cores of the device's package and names cores of another.
bool cores_are_wrong(const Machine& machine, const GresDevice& device);

// The Cores= for a device beside these CPUs: whole sockets of the node line, as Slurm requires.
CoreSet right_cores(const Machine& machine, const CpuSet& beside);

}  // namespace pinfold
