// How workers divide their task's cores.
//
// They divide the cores on their GPUs' socket, and leave the other sockets idle. A worker that would then
// have much less than its fair share also gets cores elsewhere, since too few cores do more harm than far
// ones.
#pragma once

#include "model/node.h"

namespace pinfold {

// A mask for each worker, by its GPUs. A fair share is that of one worker, or of one of `gpus` if they are
// more.
std::vector<CpuSet> divide_cores(const Node& node, const CpuSet& cpus,
                                 std::span<const Grants> gpus_of_workers, std::size_t gpus);

}  // namespace pinfold
