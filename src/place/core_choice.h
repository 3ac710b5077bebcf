// Which real cores a job should have on a node that it shares. This only proposes: coremap checks each
// proposal, so a bad one costs locality and nothing else.
#pragma once

#include <span>

#include "coremap/keeper.h"
#include "model/machine.h"

namespace pinfold {

struct CoreDemand {
  CoreSet abstract;  // the job's cores that need a real one
  CoreSet held;      // the real cores that it has already, as where it shares them with a suspended job
  CoreSet free;      // the real cores to choose from
  Grants grants;     // the job's devices
  std::span<const JobCores> neighbours;  // the other jobs on the node
  bool crosses_sockets = false;
};

// A real core for each of `demand.abstract`, in order. None if too few are free.
//
// A GPU job gets cores in each GPU's cache, then on its NUMA node, then on its socket, in few caches. Other
// jobs get compact cores where GPUs need them least. A core stays free beside each idle GPU while there are
// others to take, unless a GPU of the job has none.
CorePairs choose_cores(const Machine& machine, std::span<const GresDevice> devices, const CoreDemand& demand);

// The chooser as coremap calls it, for a job with these `grants`. All arguments must outlive the result.
CoreProposer core_proposer(const Machine& machine, std::span<const GresDevice> devices, const Grants& grants);

}  // namespace pinfold
