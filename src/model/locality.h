// Which CPUs are near which devices.
#pragma once

#include <span>
#include <vector>

#include "model/gres.h"
#include "model/machine.h"

namespace pinfold {

// The CPUs from which a set of devices is near. Both are empty where no place is known.
struct Reach {
  CpuSet package;
  CpuSet numa_node;

  bool known() const { return !package.empty(); }
  bool local(const CpuSet& cpus) const { return known() && cpus.within(package); }
  bool operator==(const Reach&) const = default;
};

class Locality {
 public:
  Locality(const Machine& machine, std::span<const GresDevice> devices);

  // Near some device of each kind. Where GPUs and NICs have no CPU in common, the GPUs decide.
  Reach reach(const Grants& grants) const;
  // Whether any choice among these CPUs and devices is as near as any other.
  bool all_near(const Grants& grants, const CpuSet& cpus) const;

 private:
  struct Entry {
    unsigned device;
    unsigned kind;
    Reach reach;
  };
  std::vector<Entry> entries_;  // kind by kind
};

// The CPUs beside a device: by the bus, or else by its Cores=. Empty where neither says.
CpuSet cpus_beside(const Machine& machine, const GresDevice& device);

// Cores= omits cores of the device's package and names cores of another.
bool cores_are_wrong(const Machine& machine, const GresDevice& device);

// The Cores= for a device in this place: whole sockets of the node line, as Slurm requires.
CoreSet right_cores(const Machine& machine, const CpuSet& place);

}  // namespace pinfold
