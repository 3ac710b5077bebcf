// The cores and GPUs of each node that has records. They come from this machine, or from the folder that
// --hardware names.
#pragma once

#include <map>
#include <memory>

#include "command/fleet/hardware_folder.h"

namespace pinfold {

struct NodeHardware {
  Machine machine;
  std::vector<GresDevice> gpus;
  CoreSet unreserved;
};

class HardwareSource {
 public:
  // Without a folder, a topology or a capture in `sources` stands for every node. Throws Error if something
  // that the options name cannot be read. On a machine that is not a Slurm node there is no error, and no
  // hardware is known.
  HardwareSource(const Sources& sources, const std::string& folder);

  // Null where it is not known.
  const NodeHardware* of(const std::string& node);

 private:
  std::optional<NodeHardware> single_;
  std::string single_node_;  // empty where `single_` is for all
  std::shared_ptr<const Cluster> cluster_;
  std::optional<Kinds> kinds_;
  std::optional<HardwareFolder> folder_;
  std::map<std::pair<std::size_t, std::size_t>, NodeHardware> loaded_;  // by the folder's entry and the kind
};

}  // namespace pinfold
