#include <gtest/gtest.h>

#include "command/run/worker_plan.h"
#include "support.h"

namespace pinfold {
namespace {

std::string worker_in(const Environment& environment) {
  const Worker worker = find_worker(environment);
  return formatted("{} {}/{}", worker.rank_variable, worker.rank, worker.count);
}

TEST(Worker, CountsTheTasksOfItsOwnNode) {
  Environment environment{{{"SLURM_LOCALID", "0"}}};
  EXPECT_EQ(worker_in(environment), "SLURM_LOCALID 0/1");
  environment.values["SLURM_STEP_TASKS_PER_NODE"] = "4(x2),3,8(x10)";
  for (const auto& [node, count] : {std::pair{"0", 4U}, {"1", 4U}, {"2", 3U}, {"3", 8U}, {"12", 8U}}) {
    environment.values["SLURM_NODEID"] = node;
    EXPECT_EQ(find_worker(environment).count, count) << node;
  }
  environment.values["SLURM_NODEID"] = "13";
  EXPECT_THROW(find_worker(environment), Error);
}

TEST(Worker, BelongsToTheInnermostLauncherAndNotToACopyOfItsVariables) {
  Environment environment{{{"SLURM_LOCALID", "1"},
                           {"SLURM_NODEID", "0"},
                           {"SLURM_STEP_TASKS_PER_NODE", "2"},
                           {"LOCAL_RANK", "1"},
                           {"LOCAL_WORLD_SIZE", "2"}}};
  EXPECT_EQ(worker_in(environment), "SLURM_LOCALID 1/2");
  environment.values["TORCHELASTIC_RUN_ID"] = "none";
  EXPECT_EQ(worker_in(environment), "LOCAL_RANK 1/2");
  environment.values["LOCAL_RANK"] = "2";
  EXPECT_THROW(find_worker(environment), Error);
}

TEST(Worker, SeesTheAmdGpusThatHipPicksFromThoseOfRocr) {
  const Machine machine = machine_of(synthetic(1, 4, 1));
  Node node{{}, machine};
  for (unsigned at = 0; at < 4; ++at) {
    node.devices.push_back(gpu(at, machine.topology().packages[0]));
    node.devices.back().path = formatted("/dev/dri/renderD{}", 128 + at);
  }
  const Environment environment{{{"ROCR_VISIBLE_DEVICES", "1,2"}, {"CUDA_VISIBLE_DEVICES", "1"}}};
  EXPECT_EQ(visible_devices(node, {false, true, true, true}, environment),
            (Grants{false, false, false, true}));
}

}  // namespace
}  // namespace pinfold
