// gres.conf lines with the right Cores=.
#pragma once

#include "command/target/target_node.h"

namespace pinfold {

// Whether Cores= has Slurm's sockets that are beside the device, and also other cores of the same package.
bool cores_are_too_wide(const Machine& machine, const GresDevice& device);

// Returns line `record` of ConfiguredNode::gres with the right Cores=, split into several lines if its files
// need different ones. A Cores= that is already right stays, as do all other keys. `machine` is the
// registered machine.
std::vector<Line> corrected_gres_line(const ConfiguredNode& configured, const Machine& machine,
                                      unsigned record, std::span<const GresDevice> devices);

// The GPUs' compute files that gres.conf does not list, and that every job can therefore open. Each is
// returned as a PciGpu with that one file.
std::vector<PciGpu> open_gpu_files(const HostFacts& facts, std::span<const GresDevice> devices);

// All of gres.conf for the node: its present lines, corrected, and a new one for each GPU that they leave
// out. Throws Error if CPUs are offline.
std::vector<std::string> right_gres_lines(const TargetNode& target);

}  // namespace pinfold
