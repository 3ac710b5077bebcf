// What a topology says of its GPUs. It seldom says which device file is which, and then these guess.
#pragma once

#include "model/gres.h"
#include "model/machine.h"
#include "system/hwloc.h"

namespace pinfold {

// An MI300 has a render node for each partition that it could have.
inline constexpr unsigned kRenderNodesOfMi300 = 8;

struct TopologyGpu {
  PciGpu gpu;  // with guessed files, unless they are among the next
  std::vector<std::string> named_files;
  unsigned vendor = 0;
  bool is_mi300 = false;
  bool shows_partitions = false;  // the vendor's library described it
  std::string model;              // as NVIDIA's library names it, such as "Tesla T4"; may be empty
};

// The 128 of /dev/dri/renderD128. Nothing for any other kind of file.
std::optional<unsigned> render_node_number(std::string_view path);

// In the order of the PCI bus, in which drivers usually number them.
std::vector<TopologyGpu> gpus_in(const Hwloc& hwloc);

// For each device, the GPU that it is if the driver numbers its files in the order of the PCI bus. May be
// null.
std::vector<const PciGpu*> usual_gpus(std::span<const PciGpu> gpus, std::span<const GresDevice> devices);

// Gives each GPU file without a location a GPU of its own, if possible one for which its Cores= is right. Any
// other device is located only where its Cores= names a package exactly, but in the wrong kind of numbers.
void guess_locations(const Machine& machine, std::span<const PciGpu> gpus, std::span<GresDevice> devices);

}  // namespace pinfold
