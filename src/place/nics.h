// The option `nic`: the nearest fast NICs for each task.
#pragma once

#include <span>
#include <vector>

#include "place/placement.h"

namespace pinfold {

// Those that jobs should use and that are up, as indexes into `nics`: the site's list, or else the cards of
// the fabric that is beside the node's GPUs. A management port is never among them.
std::vector<std::size_t> fast_nics(const Node& node, std::span<const Nic> nics);

// Gives each task its share of the NICs that are nearest to its GPUs, or else to its CPUs. False if a task
// gets none.
bool add_nics(const FencedStep& step, Placement& placement);

// The variables that make UCX use the chosen NICs. Those of libfabric are added only `by_name`, since NCCL
// can read them too, and its ranks must all see the same NICs.
std::vector<Variable> nic_variables(std::span<const Nic> nics, std::span<const std::size_t> chosen,
                                    bool by_name);

}  // namespace pinfold
