#pragma once

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <random>
#include <string>

#include "base/files.h"
#include "model/locality.h"
#include "place/placement.h"
#include "scratch_tree.h"
#include "system/device_tree.h"
#include "system/hwloc.h"

namespace pinfold {

inline CoreSet cores(std::string_view list) { return CoreSet::parse(list); }
inline CpuSet cpus(std::string_view list) { return CpuSet::parse(list); }

// As hwloc would find it. Second threads are numbered last, and with `interleaved` the sockets alternate.
inline Topology synthetic(unsigned sockets, unsigned cores_per_socket, unsigned threads,
                          bool interleaved = false) {
  std::vector<unsigned> numbers;
  for (unsigned at = 0; at < sockets * cores_per_socket * threads; ++at) {
    const unsigned socket = at / threads / cores_per_socket;
    const unsigned core = at / threads % cores_per_socket;
    numbers.push_back(at % threads * sockets * cores_per_socket +
                      (interleaved ? core * sockets + socket : socket * cores_per_socket + core));
  }
  return Hwloc::of_synthetic(formatted("package:{} [numa] core:{} pu:{}(indexes={})", sockets,
                                       cores_per_socket, threads, join(numbers, ",")))
      .topology({});
}

inline Machine machine_of(const Topology& topology) { return {topology, topology.detected(), {}}; }

inline NodeConfig fenced_node() {
  NodeConfig config;
  config.cgroup = {.constrain_cores = true,
                   .constrain_devices = true,
                   .constrain_ram = true,
                   .allowed_ram_percent = 100,
                   .max_ram_percent = 100,
                   .max_swap_percent = 100,
                   .min_ram_mib = 30,
                   .swappiness = PINFOLD_UNSET};
  config.memory_mib = 800;
  config.schedules_memory = true;
  return config;
}

inline GresDevice gpu(unsigned number, const CpuSet& beside, std::string_view configured = "") {
  return {formatted("/dev/nvidia{}", number),
          {false, 195, number},
          "gpu",
          0,
          cores(configured),
          {formatted("0000:{:02x}:00.0", number), beside},
          number};
}

inline Node node_of(const Machine& machine, const NodeConfig& config = fenced_node(),
                    std::vector<GresDevice> devices = {}) {
  Node node{config, machine};
  node.online = machine.topology().online;
  node.devices = std::move(devices);
  return node;
}

// All that a step asks for, as one value that a test can change.
struct StepRequest : StepAllocation, PlacementRequest {
  pinfold_gres_flag flag = PINFOLD_NO_FLAG;
};

inline StepRequest request_for(std::string_view job, std::string_view step = "", unsigned tasks = 1) {
  StepRequest request;
  request.job_cores = cores(job);
  request.step_cores = cores(step.empty() ? job : step);
  request.tasks = tasks;
  return request;
}

// As task/affinity would.
inline void bind(Node& node, StepRequest& request, std::vector<CpuSet> masks) {
  node.config.has_affinity_plugin = true;
  request.cpu_bind_kind = PINFOLD_BIND_MASKS;
  request.masks = std::move(masks);
}

// The step has all of the node's devices, and each task those in its list.
inline void bind_devices(const Node& node, StepRequest& request,
                         const std::vector<std::vector<unsigned>>& of_tasks) {
  request.job_grants = request.step_grants = Grants(node.devices.size(), true);
  request.device_binding = DeviceBinding::by_rank;
  request.task_grants.clear();
  for (const std::vector<unsigned>& own : of_tasks) {
    Grants& grants = request.task_grants.emplace_back(node.devices.size());
    for (const unsigned device : own) grants[device] = true;
  }
}

// These two throw where the step is refused.
inline Fence fence_for(const Node& node, const StepRequest& request) {
  Fence fence = plan_fence(node, request);
  if (fence.misbinding) judge_misbinding(node, request.flag, fence);
  return fence;
}

inline Placement placement_for(const Node& node, const StepRequest& request) {
  PlacementRequest asked = request;
  asked.gres_flag = [&] { return request.flag; };
  return place({node, fence_for(node, request), asked});
}

struct Refusal {
  std::string reason;
  bool drains_node = false;
};

inline Refusal refusal_of(const Node& node, const StepRequest& request) try {
  fence_for(node, request);
  throw std::logic_error("the step was not refused");
} catch (const Error& cause) {
  return {cause.what(), dynamic_cast<const NodeFault*>(&cause) != nullptr};
}

// "0,4 2,6" for two tasks.
inline std::string cpus_of_tasks(const Placement& placement) {
  std::vector<std::string> lists;
  lists.reserve(placement.tasks.size());
  for (const TaskPlacement& task : placement.tasks) lists.push_back(task.cpus.list());
  return join(lists, " ");
}

// The message of the Error that `work` throws, or "".
template <typename Thrown = Error>
std::string error_of(const auto& work) {
  try {
    work();
  } catch (const Thrown& error) {
    return error.what();
  }
  return "";
}

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}
  unsigned between(unsigned low, unsigned high) {
    return low + static_cast<unsigned>(engine_() % (high - low + 1));
  }
  void shuffle(auto& items) { std::ranges::shuffle(items, engine_); }

 private:
  std::mt19937 engine_;
};

}  // namespace pinfold
