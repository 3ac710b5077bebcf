// The node's record at slurmctld, through libslurm.
#pragma once

#include "rules/rules.h"

namespace pinfold {

// Each of these gives nothing where slurmctld does not answer, or does not know the node.
std::optional<SlurmctldNode> ask_slurmctld(const std::string& slurm_conf, const std::string& node);
// The record of the node that has this name or runs on this host, as the settings of a node line. The names
// that the host had earlier are tried before all nodes are searched.
std::optional<std::string> ask_node_line(const std::string& slurm_conf, const std::string& name,
                                         std::span<const std::string> earlier_names);
// Gives a reason only if the node is drained, and is neither down nor failing.
std::optional<std::string> ask_drain_reason(const std::string& slurm_conf, const std::string& node);

// These two throw Error if slurmctld does not accept the request. drain() returns false if the node was
// already out of service, and then leaves its state and reason as they are.
bool drain(const std::string& slurm_conf, const std::string& node, const std::string& reason);
void undrain(const std::string& slurm_conf, const std::string& node);

}  // namespace pinfold
