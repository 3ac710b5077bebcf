// libnuma is not on every node, and hwloc would first load the whole topology. So these are system calls.
#include "system/memory_policy.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include "base/ids.h"

namespace pinfold {
namespace {

// The kernel's numbers. The last came with Linux 5.15, and older headers lack it.
enum Mode : int { kDefault = 0, kPreferred = 1, kBind = 2, kInterleave = 3, kLocal = 4, kPreferredMany = 5 };

constexpr std::size_t kWordBits = sizeof(unsigned long) * CHAR_BIT;
constexpr std::size_t kMostNodes = 1024;  // in any kernel
using NodeMask = std::array<unsigned long, kMostNodes / kWordBits>;

}  // namespace

void prefer_memory_node(unsigned node) {
  NodeMask mask{};
  mask.at(node / kWordBits) |= 1UL << node % kWordBits;
  if (syscall(SYS_set_mempolicy, kPreferred, mask.data(), kMostNodes + 1) == 0) return;
  throw Error("the kernel does not let the task prefer NUMA node {}: {}", node, errno_text(errno));
}

bool memory_is_bound() {
  int mode = kDefault;
  if (syscall(SYS_get_mempolicy, &mode, nullptr, 0UL, nullptr, 0UL) != 0) return false;
  return mode != kDefault && mode != kPreferred;
}

std::string describe_memory_policy() {
  int mode = kDefault;
  NodeMask mask{};
  if (syscall(SYS_get_mempolicy, &mode, mask.data(), kMostNodes + 1, nullptr, 0UL) != 0) return "unknown";
  IdSet<unsigned> nodes;
  for (unsigned node = 0; node < kMostNodes; ++node) {
    if ((mask.at(node / kWordBits) >> node % kWordBits & 1U) != 0) nodes.add(node);
  }
  if (mode == kDefault || mode == kLocal) return "default";
  if (mode == kPreferred || mode == kPreferredMany) return "prefers NUMA node " + nodes.list();
  if (mode == kBind) return "bound to NUMA node " + nodes.list();
  if (mode == kInterleave) return "interleaved over NUMA node " + nodes.list();
  return "unknown";
}

}  // namespace pinfold
