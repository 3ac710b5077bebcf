// From hwloc to Topology.
#include <hwloc.h>

#include <algorithm>
#include <cerrno>

#include "base/files.h"
#include "system/hwloc.h"
#include "system/hwloc_pci.h"
#include "system/root.h"

namespace pinfold {
namespace {

std::vector<hwloc_obj_t> objects(hwloc_topology_t handle, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> found;
  hwloc_obj_t object = nullptr;
  while ((object = hwloc_get_next_obj_by_type(handle, type, object)) != nullptr) found.push_back(object);
  return found;
}

// The CPUs of each object at a depth that are among `kept`. Without such objects, all of `kept` as one.
std::vector<CpuSet> parts(hwloc_topology_t handle, int depth, const CpuSet& kept) {
  std::vector<CpuSet> found;
  hwloc_obj_t object = nullptr;
  while ((object = hwloc_get_next_obj_by_depth(handle, depth, object)) != nullptr) {
    if (CpuSet cpus = CpuSet(object->cpuset) & kept; !cpus.empty()) found.push_back(std::move(cpus));
  }
  if (found.empty()) found.push_back(kept);
  return found;
}

int socket_depth(hwloc_topology_t handle, Numbering::Socket socket) {
  if (socket == Numbering::Socket::l3_cache) return hwloc_get_type_depth(handle, HWLOC_OBJ_L3CACHE);
  if (socket == Numbering::Socket::package) return hwloc_get_type_depth(handle, HWLOC_OBJ_PACKAGE);
  hwloc_obj_t holder = hwloc_get_obj_by_type(handle, HWLOC_OBJ_NUMANODE, 0);
  while (hwloc_obj_type_is_memory(holder->type) != 0) holder = holder->parent;
  return holder->depth;
}

// A Slurm that is built with hwloc 2.4 or earlier, as on RHEL 8 and 9, leaves no efficiency core out.
bool slurm_sees_core_types(hwloc_topology_t handle) {
  const char* made_by = hwloc_obj_get_info_by_name(hwloc_get_root_obj(handle), "hwlocVersion");
  const auto numbers = split(made_by == nullptr ? "" : made_by, ".");
  return numbers.size() < 2 || numbers[0] != "2" || to_number<unsigned>(numbers[1]) > 4U;
}

CpuSet intel_performance_cpus([[maybe_unused]] hwloc_topology_t handle) {
  CpuSet cpus;
#if HWLOC_API_VERSION >= 0x00020400  // earlier ones know no kinds of core
  const detail::Bitmap kind_cpus = detail::owned(hwloc_bitmap_alloc());
  for (int kind = 0; kind < hwloc_cpukinds_get_nr(handle, 0); ++kind) {
    unsigned count = 0;
    hwloc_info_s* infos = nullptr;
    hwloc_cpukinds_get_info(handle, static_cast<unsigned>(kind), kind_cpus.get(), nullptr, &count, &infos, 0);
    const bool performance = std::ranges::any_of(std::span(infos, count), [](const hwloc_info_s& info) {
      return std::string_view(info.name) == "CoreType" && std::string_view(info.value) == "IntelCore";
    });
    if (performance) cpus |= CpuSet(kind_cpus.get());
  }
#endif
  return cpus;
}

std::vector<NumaNode> numa_nodes(hwloc_topology_t handle, const CpuSet& kept) {
  const std::vector<hwloc_obj_t> all = objects(handle, HWLOC_OBJ_NUMANODE);
  unsigned matrices = 1;
  hwloc_distances_s* matrix = nullptr;
  hwloc_distances_get_by_type(handle, HWLOC_OBJ_NUMANODE, &matrices, &matrix,
                              HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
  const bool complete = matrix != nullptr && matrix->nbobjs == all.size();
  const bool sizes_are_known = hwloc_get_root_obj(handle)->total_memory > 0;

  std::vector<NumaNode> nodes;
  for (hwloc_obj_t from : all) {
    NumaNode& node = nodes.emplace_back(NumaNode{from->os_index, CpuSet(from->cpuset) & kept});
    node.has_memory = from->attr->numanode.local_memory > 0 || !sizes_are_known;
    if (!complete) continue;
    for (hwloc_obj_t to : all) {
      hwloc_uint64_t there = 0;
      hwloc_uint64_t back = 0;
      hwloc_distances_obj_pair_values(matrix, from, to, &there, &back);
      node.distances.push_back(static_cast<unsigned>(there));
    }
  }
  if (matrix != nullptr) hwloc_distances_release(handle, matrix);
  return nodes;
}

}  // namespace

void Hwloc::Destroy::operator()(hwloc_topology* handle) const { hwloc_topology_destroy(handle); }

// The filters are slurmd's, since the levels that are kept decide the order of the cores.
Hwloc::Hwloc() {
  hwloc_topology_t handle = nullptr;
  if (hwloc_topology_init(&handle) != 0) throw std::bad_alloc();
  handle_.reset(handle);
  hwloc_topology_set_cache_types_filter(handle, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(handle, HWLOC_OBJ_L3CACHE, HWLOC_TYPE_FILTER_KEEP_ALL);
}

void Hwloc::load() {
  hwloc_topology_set_flags(get(), HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  if (hwloc_topology_load(get()) != 0) throw Error("hwloc cannot load the topology: {}", errno_text(errno));
  if (slurm_sees_core_types(get())) performance_cpus_ = intel_performance_cpus(get());
}

Hwloc Hwloc::of_this_machine() {
  Hwloc hwloc;
  hwloc_topology_set_io_types_filter(hwloc.get(), HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  // Only /sys and /proc are read. "x86" would run on each CPU in turn, and leave slurmd with an affinity
  // for its tasks to inherit. The others would load a GPU's driver into slurmd.
  for (const char* component : {"x86", "pci", "cuda", "nvml", "opencl", "rsmi", "levelzero", "gl"}) {
    hwloc_topology_set_components(hwloc.get(), HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  }
  hwloc.load();
  // hwloc before 2.10 learns a core's type only by running on it.
  if (hwloc_topology_is_thissystem(hwloc.get()) != 0 && slurm_sees_core_types(hwloc.get())) {
    hwloc.performance_cpus_ |=
        CpuSet::parse(read_if_present(rooted("/sys/devices/cpu_core/cpus")).value_or(""));
  }
  return hwloc;
}

Hwloc Hwloc::of_xml(const std::string& xml, const CpuSet& performance_cpus) {
  Hwloc hwloc;
  hwloc_topology_set_io_types_filter(hwloc.get(), HWLOC_TYPE_FILTER_KEEP_ALL);
  // A newer hwloc drops the last byte, as the ending NUL. An older one hands it to libxml2, which may refuse
  // a NUL. A line's end suits both.
  const std::string padded = xml + "\n";
  if (hwloc_topology_set_xmlbuffer(hwloc.get(), padded.c_str(), static_cast<int>(padded.size())) != 0) {
    throw Error("hwloc cannot load the topology: {}", "it is not hwloc's XML");
  }
  hwloc.load();
  hwloc.performance_cpus_ |= performance_cpus;
  return hwloc;
}

Hwloc Hwloc::of_synthetic(const std::string& description) {
  Hwloc hwloc;
  if (hwloc_topology_set_synthetic(hwloc.get(), description.c_str()) != 0) {
    throw Error("'{}' is neither a file nor a topology such as 'package:2 core:8 pu:2'", description);
  }
  hwloc.load();
  return hwloc;
}

CpuSet Hwloc::offline_cpus() const {
  return CpuSet(hwloc_topology_get_complete_cpuset(get())) -
         CpuSet(hwloc_topology_get_topology_cpuset(get()));
}

Topology Hwloc::topology(const Numbering& numbering) const {
  Topology topology;
  topology.online = CpuSet(hwloc_topology_get_topology_cpuset(get()));
  CpuSet kept = numbering.drops_efficiency_cores ? performance_cpus_ & topology.online : CpuSet();
  if (kept.empty()) kept = topology.online;

  hwloc_obj_t previous_core = nullptr;
  for (hwloc_obj_t thread : objects(get(), HWLOC_OBJ_PU)) {
    if (!kept.has(Cpu{thread->os_index})) continue;
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(get(), HWLOC_OBJ_CORE, thread);
    if (core == nullptr || core != previous_core) topology.core_ends.emplace_back();
    previous_core = core;
    topology.cpus.push_back(Cpu{thread->os_index});
    topology.core_ends.back() = static_cast<unsigned>(topology.cpus.size());
  }
  if (topology.cpus.empty()) throw Error("hwloc cannot load the topology: {}", "it has no CPUs");

  topology.packages = parts(get(), hwloc_get_type_depth(get(), HWLOC_OBJ_PACKAGE), kept);
  topology.sockets = static_cast<unsigned>(parts(get(), socket_depth(get(), numbering.socket), kept).size());
  topology.numa_nodes = numa_nodes(get(), kept);
  if (const int depth = hwloc_get_type_depth(get(), HWLOC_OBJ_L3CACHE); depth >= 0) {
    topology.caches = parts(get(), depth, kept);
  }
  add_pci_bus(get(), topology);
  return topology;
}

CpuSet online_cpus() { return CpuSet::parse(read_file(rooted("/sys/devices/system/cpu/online"))); }

}  // namespace pinfold
