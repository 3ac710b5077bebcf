// The picture of a node that `pinfold plan` prints.
#include "command/verbs/plan_drawing.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support.h"

namespace pinfold {
namespace {

TEST(PlanDrawing, LosesNoGpuToANumaNodeThatHasOnlyMemory) {
  Topology topology = Hwloc::of_synthetic("package:1 group:2 [numa] core:2 pu:1").topology({});
  topology.numa_nodes.push_back({2, cpus("0-3")});
  topology.numa_nodes.push_back({3, {}});
  const Node node = node_of(machine_of(topology), fenced_node(), {gpu(0, cpus("0-3"))});
  StepRequest request = request_for("0-3");
  request.job_grants = request.step_grants = Grants{true};
  const Fence fence = fence_for(node, request);
  const Placement placement = placement_for(node, request);

  testing::internal::CaptureStdout();
  draw_node({node, fence, request}, placement);
  const std::string drawing = testing::internal::GetCapturedStdout();
  EXPECT_THAT(drawing, testing::HasSubstr("socket 0   GPU 0"));
  EXPECT_THAT(drawing, testing::Not(testing::ContainsRegex("NUMA node [23]")));
}

}  // namespace
}  // namespace pinfold
