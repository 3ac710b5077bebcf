// The GPUs of a topology. A topology seldom says which device file is which GPU, so these functions guess.
#pragma once

#include "model/gres.h"
#include "model/machine.h"
#include "system/hwloc.h"

namespace pinfold {

// An MI300 has a render node for each partition that it could have.
inline constexpr unsigned kRenderNodesOfMi300 = 8;

struct TopologyGpu {
  PciGpu gpu;  // its files are guesses, unless they are in named_files
  std::vector<std::string> named_files;
  unsigned vendor = 0;
  bool is_mi300 = false;
  bool shows_partitions = false;  // hwloc asked AMD's library, which lists the partitions
  std::string model;              // as NVIDIA's library names it, such as "Tesla T4"; may be empty
};

// The 128 of /dev/dri/renderD128. Nothing for any other kind of file.
std::optional<unsigned> render_node_number(std::string_view path);

// Sorted by PCI address, which is the order in which drivers usually number GPUs.
std::vector<TopologyGpu> gpus_in(const Hwloc& hwloc);

// For each device, its GPU on the assumption that the driver numbers the files in the order of the PCI bus.
// Null where that gives no answer.
std::vector<const PciGpu*> usual_gpus(std::span<const PciGpu> gpus, std::span<const GresDevice> devices);

// Gives each GPU file that has no location a GPU of its own, if possible one that makes its Cores= right. Any
// other device gets a location only if its Cores= is exactly one package in the wrong kind of numbers.
void guess_locations(const Machine& machine, std::span<const PciGpu> gpus, std::span<GresDevice> devices);

}  // namespace pinfold
