#include <benchmark/benchmark.h>

#include "../unit/support.h"
#include "fence/masks.h"
#include "spool/survey.h"

namespace pinfold {
namespace {

// From task/affinity's string to the new one. The masks go round the sockets, the GPUs in rank order.
void pair_512_tasks_on_16_gpus(benchmark::State& state) {
  constexpr unsigned kTasks = 512;
  constexpr unsigned kGpus = 16;
  const Machine machine =
      machine_of(Hwloc::of_synthetic("package:2 group:4 [numa] core:32 pu:2").topology({}));
  std::vector<GresDevice> devices;
  for (unsigned at = 0; at < kGpus; ++at) {
    devices.push_back(gpu(at, machine.topology().numa_nodes.at(at * 5 % 8).cpus));
  }
  Node node = node_of(machine, fenced_node(), devices);
  StepRequest request = request_for("0-255", "", kTasks);
  std::vector<CpuSet> masks(kTasks);
  std::vector<std::vector<unsigned>> gpus_of_tasks;
  for (unsigned task = 0; task < kTasks; ++task) {
    masks[task].add(Cpu{task % 2 * 256 + task / 2});
    gpus_of_tasks.push_back({task * kGpus / kTasks});
  }
  bind(node, request, masks);
  bind_devices(node, request, gpus_of_tasks);
  const std::string stock = print_masks(masks);

  for ([[maybe_unused]] auto round : state) {
    request.masks = parse_masks(PINFOLD_BIND_MASKS, stock);
    const Placement placement = placement_for(node, request);
    benchmark::DoNotOptimize(print_masks(placement.masks()));
    if (!placement.moves_tasks()) state.SkipWithError("nothing was paired");
  }
}
BENCHMARK(pair_512_tasks_on_16_gpus)->Unit(benchmark::kMicrosecond);

// Every option, on 32 caches, with two GPUs and a NIC on each NUMA node.
void place_512_tasks_on_16_gpus(benchmark::State& state) {
  Topology topology = Hwloc::of_synthetic("package:2 group:4 [numa] l3:4 core:16 pu:2").topology({});
  std::vector<GresDevice> devices;
  for (unsigned at = 0; at < 16; ++at) devices.push_back(gpu(at, topology.caches.at(at * 10 % 32)));
  for (const NumaNode& home : topology.numa_nodes) {
    topology.nics.push_back({{"", home.cpus, {}}, "", Fabric::infiniband, formatted("mlx5_{}", home.id)});
  }
  const Node node = node_of(machine_of(topology), fenced_node(), devices);
  StepRequest request = request_for("0-511", "", 512);
  request.job_grants = request.step_grants = Grants(devices.size(), true);
  request.gpu_variables = {{"CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"}};
  request.asked_options = "all";
  for ([[maybe_unused]] auto round : state) {
    if (placement_for(node, request).reason != Reason::laid_out) state.SkipWithError("nothing was laid out");
  }
}
BENCHMARK(place_512_tasks_on_16_gpus)->Unit(benchmark::kMicrosecond);

// All that a one-core step does that depends on the size of the machine.
void plan_one_step_by_threads(benchmark::State& state) {
  const Topology topology = synthetic(2, static_cast<unsigned>(state.range(0)) / 4, 2);
  const std::string file =
      encode({topology, {gpu(0, topology.packages[0], "0-1"), gpu(1, topology.packages[1])}}, "key");
  StepRequest request = request_for("1");
  request.job_grants = request.step_grants = {true, false};
  for ([[maybe_unused]] auto round : state) {
    Survey survey = decode(file, "key").value_or(Survey{});
    Node node{fenced_node(), Machine(std::move(survey.topology), topology.detected(), {}), topology.cpus,
              topology.online};
    node.devices = std::move(survey.devices);
    benchmark::DoNotOptimize(placement_for(node, request));
  }
}
BENCHMARK(plan_one_step_by_threads)->Arg(8)->Arg(384)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace pinfold
