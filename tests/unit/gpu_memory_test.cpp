// Nodes such as a GH200, where each GPU's memory is a NUMA node without CPUs, and other NUMA nodes are empty.
#include <gtest/gtest.h>

#include "support.h"

namespace pinfold {
namespace {

// Two sockets of four cores. Depending on the firmware, hwloc gives a NUMA node without CPUs those of a
// socket, those of the machine, or none.
Topology with_gpu_memory() {
  Topology topology = synthetic(2, 4, 1);
  topology.numa_nodes = {{0, cpus("0-3")}, {2, cpus("0-3")}, {3, {}},
                         {1, cpus("4-7")}, {4, cpus("4-7")}, {5, cpus("0-7")}};
  return topology;
}

TEST(GpuMemory, IsNeverWhatATaskPrefers) {
  const Node node =
      node_of(machine_of(with_gpu_memory()), fenced_node(), {gpu(0, cpus("4-7")), gpu(1, cpus("0-3"))});
  StepRequest request = request_for("0-7", "", 2);
  request.job_grants = request.step_grants = {true, true};
  request.asked_options = "cpu,mem";
  const Placement placement = placement_for(node, request);
  EXPECT_EQ(cpus_of_tasks(placement), "4-7 0-3");
  EXPECT_EQ(placement.tasks[0].memory_node, 1U);
  EXPECT_EQ(placement.tasks[1].memory_node, 0U);

  request.tasks = 1;
  EXPECT_EQ(placement_for(node, request).tasks[0].memory_node, std::nullopt);
}

// The kernel refuses a preference for a node that has no memory.
TEST(GpuMemory, IsNotPreferredInPlaceOfAnEmptyNode) {
  Topology topology = with_gpu_memory();
  topology.numa_nodes[0].has_memory = false;
  StepRequest request = request_for("0-7", "", 2);
  request.asked_options = "cpu,mem";
  const Placement placement = placement_for(node_of(machine_of(topology), fenced_node(), {}), request);
  EXPECT_EQ(cpus_of_tasks(placement), "0-3 4-7");
  EXPECT_EQ(placement.tasks[0].memory_node, std::nullopt);
  EXPECT_EQ(placement.tasks[1].memory_node, 1U);
}

TEST(GpuMemory, DoesNotPassForTheNumaNodeOfAGpu) {
  const Machine machine = machine_of(with_gpu_memory());
  const auto nearness = [&](const GresDevice& device) {
    return Locality(machine, {&device, 1}).judge({true}, cpus("0")).value().nearness;
  };
  EXPECT_EQ(nearness(gpu(0, cpus("0-3"))), Nearness::numa_node);
  EXPECT_EQ(nearness(gpu(0, {}, "0-7")), Nearness::socket);
}

}  // namespace
}  // namespace pinfold
