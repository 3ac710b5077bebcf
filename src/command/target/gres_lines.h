// gres.conf lines with the right Cores=.
#pragma once

#include "command/target/target_node.h"

namespace pinfold {

// Cores= has more of the device's package than the sockets of the node line that the device is beside.
bool cores_are_too_wide(const Machine& machine, const GresDevice& device);

// One line of ConfiguredNode::gres with a right Cores=, and split where its files need different ones. All
// else in it stays, and so does a Cores= that is right. `machine` is the registered one.
std::vector<Line> corrected_gres_line(const ConfiguredNode& configured, const Machine& machine,
                                      unsigned record, std::span<const GresDevice> devices);

// The compute files of the machine's GPUs that gres.conf leaves open, each as a PciGpu with that one file.
std::vector<PciGpu> open_gpu_files(const HostFacts& facts, std::span<const GresDevice> devices);

// All lines for the node: its own, corrected, and one for each GPU that they leave out. Throws Error where
// CPUs are offline.
std::vector<std::string> right_gres_lines(const TargetNode& target);

}  // namespace pinfold
