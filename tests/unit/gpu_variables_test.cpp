// The option `gpu` on each maker's GPUs, where gres.conf has no Flags= and Slurm sets all of its variables.
#include <gtest/gtest.h>

#include "place/gpu_shares.h"
#include "support.h"

namespace pinfold {
namespace {

// Those of the second of two tasks on four GPUs, and then the warnings.
std::string narrowed(const char* stem, std::vector<Variable> user_variables = {}) {
  std::vector<GresDevice> devices;
  for (unsigned at = 0; at < 4; ++at) {
    devices.push_back(gpu(at, {}));
    devices.back().path = formatted("{}{}", stem, 128 + at);
  }
  StepRequest request = request_for("0-1", "", 2);
  request.job_grants = request.step_grants = Grants(4, true);
  request.asked_options = "gpu";
  request.user_variables = std::move(user_variables);
  for (const char* name : kGpuVariables) request.gpu_variables.push_back({name, "0,1,2,3"});
  const Placement placement =
      placement_for(node_of(machine_of(synthetic(1, 2, 1)), fenced_node(), devices), request);
  std::string text;
  for (const Variable& variable : placement.tasks.at(1).variables) {
    text += formatted("{}={} ", variable.name.substr(0, 4), variable.value);
  }
  return text + join(placement.warnings, "");
}

TEST(GpuVariables, CountFromWhatTheRuntimeHasLeft) {
  EXPECT_EQ(narrowed("/dev/nvidia"), "CUDA=2,3 ROCR=2,3 ZE_A=2,3 GPU_=2,3 ");
  EXPECT_EQ(narrowed("/dev/dri/renderD"), "CUDA=0,1 ROCR=2,3 ZE_A=2,3 GPU_=0,1 ZE_F=COMPOSITE ");
}

TEST(GpuVariables, OfNvidiaDoNotGoByARenderNodeThatIsListedToo) {
  std::vector<GresDevice> devices;
  for (unsigned at = 0; at < 2; ++at) {
    devices.insert(devices.end(), 2, gpu(at, {}));
    devices.back().path = formatted("/dev/dri/renderD{}", 129 - at);
    devices.back().id = {false, 226, 129 - at};
  }
  StepRequest request = request_for("0-1", "", 2);
  request.job_grants = request.step_grants = Grants(4, true);
  request.asked_options = "gpu";
  for (const char* name : kGpuVariables) request.gpu_variables.push_back({name, "0,1"});
  const Node node = node_of(machine_of(synthetic(1, 2, 1)), fenced_node(), devices);
  const TaskPlacement second = placement_for(node, request).tasks.at(1);
  EXPECT_EQ(find_variable(second.variables, kCudaVariable)->value, "1");
  EXPECT_EQ(list_devices(devices, second.target_devices), "/dev/nvidia1,/dev/dri/renderD128");
  EXPECT_FALSE(has_render_nodes(devices));
}

TEST(GpuVariables, YieldToTheUsersOwnWayOfCounting) {
  EXPECT_EQ(narrowed("/dev/dri/renderD", {{kHipVariable, "3"}}),
            "--pinfold=gpu cannot be met: your HIP_VISIBLE_DEVICES takes precedence");
  EXPECT_EQ(narrowed("/dev/dri/renderD", {{kTilesVariable, "FLAT"}}),
            "--pinfold=gpu cannot be met: your ZE_FLAT_DEVICE_HIERARCHY takes precedence");
}

}  // namespace
}  // namespace pinfold
