// The rule by which a process follows its GPUs.
#include <gtest/gtest.h>

#include "place/gpu_shares.h"
#include "place/visible_gpus.h"
#include "place/workers.h"
#include "support.h"
#include "system/environment.h"

namespace pinfold {
namespace {

// From "A=1 B=2".
ProcessEnvironment variables_of(std::string text) {
  std::ranges::replace(text, ' ', '\0');
  return environment_in(text);
}

std::string worker_in(const std::string& variables) {
  const auto worker = find_worker(variables_of(variables).look_up());
  if (!worker) return "none";
  const char* kind = std::array{"torch", "lightning", "mpirun", "srun"}.at(number(worker->launcher));
  return formatted("{} {}/{}", kind, worker->rank, worker->count.value_or(0));
}

TEST(Worker, CountsTheTasksOfItsOwnNode) {
  EXPECT_EQ(worker_in("SLURM_LOCALID=0"), "srun 0/1");
  const std::string step = "SLURM_LOCALID=0 SLURM_STEP_TASKS_PER_NODE=4(x2),3,8(x10) SLURM_NODEID=";
  for (const auto& [node, count] : {std::pair{"0", 4U}, {"1", 4U}, {"2", 3U}, {"3", 8U}, {"12", 8U}})
    EXPECT_EQ(worker_in(step + node), formatted("srun 0/{}", count)) << node;
  EXPECT_EQ(worker_in(step + "13"), "none");
}

TEST(Worker, BelongsToTheInnermostLauncherAndNotToACopyOfItsVariables) {
  const std::string task = "SLURM_LOCALID=1 SLURM_NODEID=0 SLURM_STEP_TASKS_PER_NODE=2 ";
  EXPECT_EQ(worker_in(task + "LOCAL_RANK=1 LOCAL_WORLD_SIZE=2"), "srun 1/2");
  EXPECT_EQ(worker_in(task + "LOCAL_RANK=1"), "srun 1/2");
  EXPECT_EQ(worker_in(task + "LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none"), "torch 1/2");
  EXPECT_THROW(worker_in(task + "LOCAL_RANK=2 LOCAL_WORLD_SIZE=2"), Error);
  for (const std::string unset : {"LOCAL_RANK=", "LOCAL_RANK=-1"}) {
    EXPECT_EQ(
        worker_in(unset + " LOCAL_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=2"),
        "mpirun 1/2");
  }
}

TEST(Worker, OfLightningHasACountOnlyInAJobOfOneNode) {
  EXPECT_EQ(worker_in("LOCAL_RANK=1 WORLD_SIZE=2 SLURM_JOB_NUM_NODES=1"), "lightning 1/2");
  EXPECT_EQ(worker_in("LOCAL_RANK=1 WORLD_SIZE=8 SLURM_JOB_NUM_NODES=2"), "lightning 1/0");
  EXPECT_EQ(worker_in("LOCAL_RANK=0"), "none");
}

TEST(Worker, SeesTheGpusThatAmdsOrIntelsVariablesLeave) {
  std::vector<GresDevice> devices;
  for (unsigned at = 0; at < 4; ++at) {
    devices.push_back(gpu(at, {}));
    devices.back().path = formatted("/dev/dri/renderD{}", 128 + at);
  }
  const auto seen = [&](const char* variables) {
    return visible_devices(devices, {false, true, true, true}, variables_of(variables).look_up());
  };
  EXPECT_EQ(seen("ROCR_VISIBLE_DEVICES=1,2 CUDA_VISIBLE_DEVICES=1"), (Grants{false, false, false, true}));
  EXPECT_EQ(seen("ROCR_VISIBLE_DEVICES=0,1,2 ZE_AFFINITY_MASK=1.0,1.1"), (Grants{false, false, true, false}));
}

// Two sockets of four cores, and a NUMA node to each two. GPUs 0 to 3 are beside CPUs 2-3, 0-1, 6-7 and 4-5.
class Following : public testing::Test {
 protected:
  // The CPUs of a process with these variables, whose parent has those.
  std::string cpus_with(const std::string& variables, const char* parents = "") const {
    const Grants all(4, true);
    const ProcessView task{std::nullopt, gpus_in_runtime_order(node.devices, all)};
    const ProcessView parent = view_of(node.devices, all, variables_of(parents).look_up(), task);
    const auto team =
        team_of(node.devices, all, view_of(node.devices, all, variables_of(variables).look_up(), parent));
    return team ? cpus_of_team(node, tasks_cpus, all, *team).at(team->own).list() : "left";
  }
  std::string cpus_of_ranks(unsigned count, const char* more = "", const char* parents = "",
                            const char* form = "LOCAL_RANK=R LOCAL_WORLD_SIZE=") const {
    std::vector<std::string> lists;
    for (unsigned rank = 0; rank < count; ++rank) {
      std::string variables = formatted("{}{} {}", form, count, more);
      variables.replace(variables.find("=R") + 1, 1, std::to_string(rank));
      lists.push_back(cpus_with(variables, parents));
    }
    return join(lists, " ");
  }

  Node node =
      node_of(machine_of(Hwloc::of_synthetic("package:2 group:2 [numa] core:2 pu:1").topology({})), {},
              {gpu(0, cpus("2-3")), gpu(1, cpus("0-1")), gpu(2, cpus("6-7")), gpu(3, cpus("4-5"))});
  CpuSet tasks_cpus = cpus("0-7");
};

TEST_F(Following, TorchsWorkerHasTheGpuOfItsRankAndMpirunsAShare) {
  EXPECT_EQ(cpus_of_ranks(4), "2-3 0-1 6-7 4-5");
  EXPECT_EQ(cpus_of_ranks(2), "2-3 0-1");
  EXPECT_EQ(cpus_of_ranks(3), "2-3 0-1 4-7");
  EXPECT_EQ(cpus_of_ranks(8), "2 0 6 4 3 1 7 5");
  EXPECT_EQ(cpus_of_ranks(2, "", "", "MPI_LOCALRANKID=R MPI_LOCALNRANKS="), "0-3 4-7");
  EXPECT_EQ(cpus_with("LOCAL_RANK=2"), "6-7");
}

TEST_F(Following, WorkersCountAmongTheGpusThatTheySee) {
  const char* const subset = "CUDA_VISIBLE_DEVICES=3,0";
  EXPECT_EQ(cpus_of_ranks(2, subset, subset), "4-5 2-3");
  EXPECT_EQ(cpus_of_ranks(2, subset), "4-5 2-3");  // as DeepSpeed sets it
  EXPECT_EQ(cpus_of_ranks(2, "CUDA_VISIBLE_DEVICES=2", "CUDA_VISIBLE_DEVICES=2"), "6 7");
  EXPECT_EQ(cpus_with("LOCAL_RANK=0 LOCAL_WORLD_SIZE=4 CUDA_VISIBLE_DEVICES=2"), "6-7");
}

TEST_F(Following, AProcessWithoutARankHasTheShareOfItsGpusOrIsLeftAlone) {
  EXPECT_EQ(cpus_with("CUDA_VISIBLE_DEVICES=0") + " " + cpus_with("CUDA_VISIBLE_DEVICES=1,3"), "2-3 0-1,4-5");
  for (const char* variables : {"", "CUDA_VISIBLE_DEVICES=", "CUDA_VISIBLE_DEVICES=3,2,1,0", "LOCAL_RANK=0",
                                "LOCAL_RANK=0 LOCAL_WORLD_SIZE=1", "CUDA_VISIBLE_DEVICES=-1"})
    EXPECT_EQ(cpus_with(variables), "left") << variables;
  EXPECT_THROW(cpus_with("CUDA_VISIBLE_DEVICES=GPU-1f0e"), Error);
}

TEST_F(Following, FarCoresAreTakenOnlyByWorkersThatAreShortOfNearOnes) {
  node.machine = machine_of(synthetic(2, 8, 1));
  for (unsigned at = 0; at < 4; ++at) node.devices[at].location.cpus = cpus(at < 2 ? "0-7" : "8-15");
  tasks_cpus = cpus("1-15");
  EXPECT_EQ(cpus_of_ranks(4), "1-3 4-6 8-11 12-15");
  tasks_cpus = cpus("0-8");
  EXPECT_EQ(cpus_of_ranks(4), "0-1 2-3 4,8 5,8");
  tasks_cpus = cpus("0-7");
  EXPECT_EQ(cpus_of_ranks(4), "0-1 2-3 4-5 6-7");
}

TEST(FollowingProperty, NoWorkerIsOnlyFarOrWithoutCpusAndNoneSharesWithoutNeed) {
  Dice dice(26);
  for (unsigned round = 0; round < 300; ++round) {
    const Topology topology = synthetic(dice.between(1, 3), dice.between(1, 6), dice.between(1, 2), true);
    std::vector<GresDevice> devices;
    for (unsigned at = dice.between(2, 6); at > 0; --at) {
      const CpuSet& socket = topology.packages[dice.between(0, topology.packages.size() - 1)];
      devices.push_back(gpu(devices.size(), socket));
    }
    const Node node = node_of(machine_of(topology), {}, devices);
    CpuSet own = node.machine.cpus_of(cores("0"));
    for (const Core core : node.machine.all_cores()) {
      if (dice.between(0, 2) != 0) own |= node.machine.cpus_of(cores(std::to_string(number(core))));
    }
    const Grants all(devices.size(), true);
    const unsigned count = dice.between(2, 8);
    const ProcessView view{Worker{LauncherKind::torch, 0, count}, gpus_in_runtime_order(devices, all),
                           devices.size()};
    const std::vector<CpuSet> masks = cpus_of_team(node, own, all, team_of(devices, all, view).value());

    const auto socket_of = [&](unsigned rank) { return devices[rank % devices.size()].location.cpus; };
    for (unsigned rank = 0; rank < count; ++rank) {
      SCOPED_TRACE(formatted("round {}, rank {} on {} of {}", round, rank, masks[rank].list(), own.list()));
      ASSERT_TRUE(!masks[rank].empty() && masks[rank].within(own));
      ASSERT_EQ(masks[rank].meets(socket_of(rank)), own.meets(socket_of(rank)));
      unsigned neighbours = 0;
      for (unsigned other = 0; other < count; ++other)
        neighbours += socket_of(other) == socket_of(rank) ? 1 : 0;
      if ((own & socket_of(rank)).size() < neighbours) continue;
      for (unsigned other = 0; other < count; ++other)
        ASSERT_TRUE(other == rank || masks[other] == own || !masks[rank].meets(masks[other])) << other;
    }
  }
}

}  // namespace
}  // namespace pinfold
