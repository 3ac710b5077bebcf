#include <benchmark/benchmark.h>

#include "../unit/support.h"
#include "system/survey.h"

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
  Request request = request_for("0-255");
  request.tasks = kTasks;
  std::vector<Grants> grants(kTasks, Grants(kGpus));
  for (unsigned task = 0; task < kTasks; ++task) {
    request.masks.emplace_back().add(Cpu{task % 2 * 256 + task / 2});
    grants[task][task * kGpus / kTasks] = true;
  }
  const std::string stock = print_masks(request.masks);

  for ([[maybe_unused]] auto round : state) {
    request.masks = parse_masks(PINFOLD_BIND_MASKS, stock);
    const Locality locality(machine, devices);
    std::vector<Reach> reaches;
    reaches.reserve(kTasks);
    for (const Grants& own : grants) reaches.push_back(locality.reach(own));
    const auto masks = pair_tasks(machine, request, plan_for(machine, request), reaches);
    if (!masks) state.SkipWithError("nothing was paired");
    benchmark::DoNotOptimize(print_masks(masks.value_or(request.masks)));
  }
}
BENCHMARK(pair_512_tasks_on_16_gpus)->Unit(benchmark::kMicrosecond);

// All that a one-core step does that depends on the size of the machine.
void plan_one_step_by_threads(benchmark::State& state) {
  const Topology topology = synthetic(2, static_cast<unsigned>(state.range(0)) / 4, 2);
  const std::string file =
      encode({topology, {gpu(0, topology.packages[0], "0-1"), gpu(1, topology.packages[1])}}, "key");
  for ([[maybe_unused]] auto round : state) {
    Survey survey = decode(file, "key").value_or(Survey{});
    const Machine machine(std::move(survey.topology), topology.detected(), {});
    const CpuPlan plan = plan_cpus(machine, fenced_node(), request_for("1"), topology.online, topology.cpus);
    benchmark::DoNotOptimize(Locality(machine, survey.devices).all_near({true, false}, plan.step));
    benchmark::DoNotOptimize(find_misbinding(machine, survey.devices, {true, false}, cores("1")));
  }
}
BENCHMARK(plan_one_step_by_threads)->Arg(8)->Arg(384)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace pinfold
