// The NUMA nodes from which this process gets its memory.
#pragma once

#include <string>

namespace pinfold {

// Memory comes from this node while it has some, and then from any. Throws Error.
void prefer_memory_node(unsigned node);

// Whether the process has a policy of a kind that pinfold never sets, as from --mem-bind or numactl.
bool memory_is_bound();

// As the kernel has it, such as "default" or "prefers NUMA nodes 1".
std::string describe_memory_policy();

}  // namespace pinfold
