// Whole steps, from slurmd's start to the last task's end, on cgroup v2 and v1.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fake_slurm.h"

namespace pinfold {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class WholeStep : public testing::TestWithParam<bool> {
 protected:
  std::vector<std::string> launch() {
    EXPECT_TRUE(slurm.start_slurmd());
    return slurm.launch();
  }
  std::string cgroup_name(unsigned task) {
    const std::string& group = slurm.kernel.group_of(FakeSlurm::pid_of(task), PINFOLD_DEVICES);
    return group.substr(group.rfind('/') + 1);
  }
  bool v1() const { return slurm.kernel.v1; }

  FakeSlurm slurm{GetParam()};
  const std::string& told = slurm.kernel.user_stderr;
};

INSTANTIATE_TEST_SUITE_P(OnV2AndV1, WholeStep, testing::Bool());

TEST_P(WholeStep, IsFencedAndLogged) {
  slurm.job_gpus = {0, 1};
  slurm.step_gpus = {1};
  slurm.node.logs_devices = true;
  EXPECT_THAT(launch(), ElementsAre("cpus=0,4 mem=100 gpus=1"));
  EXPECT_THAT(slurm.log,
              AllOf(HasSubstr("job 7: cores 0, CPUs 0,4, memory 200 MiB"), HasSubstr("step is denied device"),
                    Not(HasSubstr("warning")), Not(HasSubstr("error"))));
  EXPECT_EQ(slurm.finish(), 0);
  EXPECT_EQ(told, "");
  EXPECT_EQ(slurm.gres_flag_requests, 0);
  EXPECT_TRUE(pinfold_limits_memory(&slurm.node));
}

TEST_P(WholeStep, HasEachFenceThatIsOnAndNoOther) {
  const auto switches = [&](bool cores, bool memory, bool devices) {
    slurm.node.cgroup.constrain_cores = cores;
    slurm.node.cgroup.constrain_ram = memory;
    slurm.node.cgroup.constrain_devices = devices;
  };
  slurm.job_gpus = slurm.step_gpus = {2};
  slurm.step.tasks = 2;
  switches(false, false, false);
  EXPECT_THAT(launch(), AllOf(testing::SizeIs(2), Each("cpus=0-7 mem=max gpus=0123")));
  switches(false, false, true);
  EXPECT_THAT(launch(), AllOf(testing::SizeIs(2), Each("cpus=0-7 mem=max gpus=2")));
  switches(false, true, true);
  EXPECT_THAT(launch(), AllOf(testing::SizeIs(2), Each("cpus=0-7 mem=100 gpus=2")));
}

TEST_P(WholeStep, PairsTasksAndLogsWhereTheyWent) {
  slurm.ask_for_a_gpu_each();
  slurm.step.command_line.show_binding = slurm.node.logs_devices = true;
  EXPECT_THAT(launch(), ElementsAre("cpus=0,4 mem=100 gpus=0", "cpus=2,6 mem=100 gpus=1",
                                    "cpus=1,5 mem=100 gpus=2", "cpus=3,7 mem=100 gpus=3"));
  EXPECT_THAT(slurm.log, HasSubstr("1 on CPUs 2,6 with " + slurm.kernel.gpu_file(1)));
  EXPECT_THAT(told, AllOf(HasSubstr("task 2: CPUs 1,5"), Not(HasSubstr("remote"))));
  slurm.launch();
  EXPECT_EQ(slurm.gres_flag_requests, 1);
}

TEST_P(WholeStep, PairsTasksThatShareDevicesWithTheOneInTheirVariables) {
  slurm.ask_for_a_gpu_each();
  slurm.step.shares_devices = true;
  const auto started = launch();
  EXPECT_EQ(started.at(1), "cpus=2,6 mem=100 gpus=0123");
  EXPECT_EQ(cgroup_name(1), v1() ? "step_0" : "task_special");
}

TEST_P(WholeStep, PairsTasksThatShareDevicesByTheRuntimesOrder) {
  // The bus has the GPUs of socket 1 first.
  for (unsigned gpu = 0; gpu < 4; ++gpu) {
    const std::string function = formatted("/sys/devices/pci0000:00/0000:0{}:00.0", gpu);
    slurm.kernel.put(function + "/numa_node", gpu < 2 ? "1" : "0");
    slurm.kernel.put(function + "/local_cpulist", gpu < 2 ? "1,3,5,7" : "0,2,4,6");
  }
  std::ranges::reverse(slurm.devices);
  for (unsigned gpu = 0; gpu < 4; ++gpu) slurm.devices[gpu].index = gpu;
  slurm.ask_for_a_gpu_each();
  slurm.step.shares_devices = true;
  slurm.gpu_variables = {{"CUDA_VISIBLE_DEVICES", "0,1,2,3"}};
  EXPECT_THAT(launch(), ElementsAre(HasSubstr("cpus=3,7"), HasSubstr("cpus=1,5"), HasSubstr("cpus=2,6"),
                                    HasSubstr("cpus=0,4")));
}

TEST_P(WholeStep, ClaimsNothingOfSharedDevicesThatSlurmMayMixUp) {
  slurm.gres_records = {{"gpu", "0-1", 2, false}, {"gpu", "2-3", 2, false}};
  slurm.ask_for_a_gpu_each();
  slurm.step.tasks = 2;
  slurm.step.cpu_bind = "0x22,0x11";
  slurm.job_gpus = slurm.step_gpus = {1, 2};
  slurm.step.shares_devices = slurm.step.command_line.show_binding = true;
  EXPECT_THAT(launch(), ElementsAre("cpus=1,5 mem=100 gpus=12", "cpus=0,4 mem=100 gpus=12"));
  EXPECT_THAT(told, AllOf(HasSubstr("devices unknown"), Not(HasSubstr("local"))));
}

TEST_P(WholeStep, LeavesTasksWhoseDevicesFollowTheirCpus) {
  slurm.ask_for_a_gpu_each();
  slurm.step.device_bind = "gres/gpu:verbose,SINGLE:1";
  slurm.step.command_line.show_binding = true;
  EXPECT_EQ(launch().at(1), "cpus=1,5 mem=100 gpus=1");
  EXPECT_THAT(slurm.log, HasSubstr("far from their GPUs: ranks 1-2"));
  EXPECT_THAT(told, HasSubstr("gpu1, remote"));
}

TEST_P(WholeStep, KeepsSlurmsPlacementWithoutAnAnswer) {
  slurm.ask_for_a_gpu_each();
  slurm.slurmctld_answers = false;
  EXPECT_EQ(launch().at(1), "cpus=1,5 mem=100 gpus=1");
  EXPECT_THAT(slurm.log, HasSubstr("did not give the job's --gres-flags"));
}

TEST_P(WholeStep, TakesTheGresFlagFromSrunOnlyForItsOwnJob) {
  slurm.ask_for_a_gpu_each();
  slurm.job_variables[PINFOLD_GRES_FLAG_VARIABLE] = formatted("7:{}", number(PINFOLD_DISABLE_BINDING));
  EXPECT_EQ(launch().at(1), "cpus=1,5 mem=100 gpus=1");
  EXPECT_EQ(slurm.gres_flag_requests, 0);
  slurm.job_variables[PINFOLD_GRES_FLAG_VARIABLE] = formatted("6:{}", number(PINFOLD_DISABLE_BINDING));
  EXPECT_EQ(launch().at(1), "cpus=2,6 mem=100 gpus=1");
  EXPECT_EQ(slurm.gres_flag_requests, 1);
}

TEST_P(WholeStep, NarrowsTasksThatHaveOneMaskForAll) {
  slurm.ask_for_a_gpu_each();
  slurm.step.cpu_bind = "0xff";
  EXPECT_EQ(launch().at(2), "cpus=1,3,5,7 mem=100 gpus=2");
}

// task/affinity gives --cpu-bind=ldoms all CPUs of the NUMA node.
TEST_P(WholeStep, LogsOnlyThePartOfAMaskThatIsInTheCpuset) {
  slurm.job_gpus = slurm.step_gpus = {0};
  slurm.step.cpu_bind_kind = PINFOLD_BIND_MASKS;
  slurm.step.cpu_bind = "0x55";
  EXPECT_THAT(launch(), ElementsAre(HasSubstr("cpus=0,4 ")));
  EXPECT_THAT(slurm.log, HasSubstr("rank 0 on CPUs 0,4 with"));
}

TEST_P(WholeStep, SaysThatCpuBindNeedsTaskAffinity) {
  slurm.node.task_plugins = "task/cgroup_pinfold";
  slurm.step.asked_cpu_bind = "cores\n";
  EXPECT_EQ(launch().size(), 1);
  EXPECT_THAT(told, HasSubstr("warning: --cpu-bind=cores\\x0a has no effect"));
}

TEST_P(WholeStep, TheFencesWarningsDoNotPassThroughPlacement) {
  slurm.placement_throws = true;
  slurm.kernel.set_online(cpus("0-3,5-7"));
  EXPECT_EQ(launch().size(), 1);
  EXPECT_THAT(slurm.log, HasSubstr("fenced, but not placed"));
  EXPECT_THAT(slurm.log, HasSubstr("warning: allocated CPU 4 is offline"));
  EXPECT_THAT(told, HasSubstr("warning: allocated CPU 4 is offline"));
}

TEST_P(WholeStep, SharesCgroupsUnlessTheyAreAccounted) {
  slurm.ask_for_a_gpu_each();
  slurm.task_gpus = {{0}, {2}, {0}, {2}};
  EXPECT_EQ(launch().at(2), "cpus=2,6 mem=100 gpus=0");
  EXPECT_EQ(cgroup_name(2), v1() ? "task_2" : "task_0");
  slurm.node.accounts_by_cgroup = true;
  EXPECT_EQ(launch().at(2), "cpus=2,6 mem=100 gpus=0");
  EXPECT_EQ(cgroup_name(2), "task_2");
}

TEST_P(WholeStep, LogsABatchJobOnTheFarSocket) {
  slurm.step.kind = PINFOLD_BATCH;
  slurm.job_gpus = {1};
  launch();
  EXPECT_THAT(slurm.log, Not(HasSubstr("far from")));
  slurm.job_gpus = {2};
  launch();
  EXPECT_THAT(slurm.log,
              HasSubstr("far from their GPUs: ranks 0; Slurm gave the job no CPU on the socket of a GPU"));
  EXPECT_EQ(told, "");
}

TEST_P(WholeStep, TellsARemoteJobOnceWhatWouldHelp) {
  slurm.node.settings.warns_of_remote_gpus = true;
  slurm.step.kind = PINFOLD_BATCH;
  slurm.job_gpus = {1};
  launch();
  EXPECT_EQ(told, "");
  slurm.job_gpus = {1, 2};
  slurm.launch();
  slurm.step.kind = PINFOLD_TASKS;
  slurm.launch();
  EXPECT_EQ(std::ranges::count(told, '\n'), 1);
  EXPECT_THAT(told, AllOf(HasSubstr("1 of this job's 2 GPU(s) are remote"), HasSubstr("--exclusive"),
                          Not(HasSubstr("enforce-binding"))));
  slurm.gres_records = {{"gpu", "0-1", 2, false}, {"gpu", "2-3", 2, false}};
  launch();
  EXPECT_THAT(told, HasSubstr("submit it with --gres-flags=enforce-binding"));
}

TEST_P(WholeStep, IsRefusedOnceForAllTasksUnderEnforceBinding) {
  slurm.gres_records = {{"gpu", "2-3", 4, false}};
  slurm.step.job_cores = slurm.step.step_cores = "2";
  slurm.step.tasks = 2;
  slurm.job_gpus = slurm.step_gpus = {0};
  slurm.gres_flag = PINFOLD_ENFORCE_BINDING;
  EXPECT_THAT(launch(), IsEmpty());
  EXPECT_EQ(std::ranges::count(told, '\n'), 1);
  EXPECT_THAT(told, HasSubstr("step refused: --gres-flags=enforce-binding cannot be met"));
  EXPECT_EQ(slurm.drain_reason, "");
  slurm.node.settings.enforce_binding_warns = true;
  EXPECT_EQ(launch().size(), 2);
  EXPECT_THAT(told, HasSubstr("The step runs, as this site only warns"));
}

TEST_P(WholeStep, IsRefusedWithoutABpfTokenOrMemory) {
  slurm.has_bpf_token = false;
  EXPECT_THAT(launch(), IsEmpty());
  EXPECT_THAT(told, HasSubstr("BPF token"));
  slurm.node.cgroup.min_ram_mib = 0;
  slurm.step.job_memory_mib = 1;
  EXPECT_THAT(launch(), IsEmpty());
  EXPECT_THAT(told, HasSubstr("less than 2 MiB"));
}

TEST_P(WholeStep, RunsUnderAStaleGeometryOnlyWithEveryCore) {
  slurm.step.job_cores = slurm.step.step_cores = "0-7";
  EXPECT_THAT(launch(), ElementsAre("cpus=0-7 mem=100 gpus="));
  slurm.step.job_cores = slurm.step.step_cores = "5";
  slurm.slurmctld_answers = false;
  EXPECT_THAT(launch(), IsEmpty());
  EXPECT_THAT(slurm.log, HasSubstr("did not accept the request to drain"));
  slurm.slurmctld_answers = true;
  launch();
  EXPECT_THAT(slurm.drain_reason, HasSubstr("restart slurmctld"));
}

TEST_P(WholeStep, FollowsCpusOfflineAndBack) {
  slurm.start_slurmd();
  slurm.kernel.set_online(cpus("0-3,5-7"));
  EXPECT_THAT(slurm.launch(), ElementsAre("cpus=0 mem=100 gpus="));
  slurm.kernel.set_online(cpus("0-7"));
  EXPECT_THAT(slurm.launch(), ElementsAre("cpus=0,4 mem=100 gpus="));
  EXPECT_EQ(slurm.drain_reason, "");
  slurm.kernel.set_online(cpus("1-3,5-7"));
  EXPECT_THAT(slurm.launch(), IsEmpty());
  EXPECT_THAT(slurm.drain_reason, HasSubstr("core 0 is offline"));
}

// An admin has kept node 1 from Slurm, and a GPU's driver has since brought node 2 online.
TEST(WholeStepOnV1, GetsGpuMemoryThatCameLater) {
  FakeSlurm slurm(true);
  slurm.kernel.put("/sys/fs/cgroup/cpuset/slurm/cpuset.mems", "0");
  slurm.kernel.put("/sys/fs/cgroup/cpuset/cpuset.mems", "0-2");
  slurm.kernel.put("/sys/devices/system/node/has_cpu", "0-1");
  ASSERT_TRUE(slurm.start_slurmd());
  EXPECT_THAT(slurm.launch(), ElementsAre(HasSubstr("cpus=0,4")));
  const std::string& group = slurm.kernel.group_of(FakeSlurm::pid_of(0), PINFOLD_CPUSET);
  EXPECT_EQ(slurm.kernel.get("/sys/fs/cgroup/cpuset" + group + "/cpuset.mems"), "0,2");
}

TEST_P(WholeStep, DoesNotGetReservedCoresThatItCanDoWithout) {
  slurm.node.reserved_core_count = 1;
  slurm.step.job_cores = slurm.step.step_cores = "2-3";
  EXPECT_THAT(launch(), ElementsAre("cpus=1,5 mem=100 gpus="));
  slurm.step.step_cores = "3";
  EXPECT_THAT(launch(), ElementsAre("cpus=3,7 mem=100 gpus="));
}

TEST_P(WholeStep, GetsNewMasksWhereSlurmdsTableIsWrong) {
  slurm.cpu_table.at(1) = 1;
  slurm.step.job_cores = slurm.step.step_cores = "0-1";
  slurm.step.tasks = 2;
  slurm.step.cpu_bind_kind = PINFOLD_BIND_MASKS;
  slurm.step.cpu_bind = "0x3,0x44";
  EXPECT_THAT(launch(), ElementsAre("cpus=0,4 mem=100 gpus=", "cpus=2,6 mem=100 gpus="));
}

TEST_P(WholeStep, FencesADeviceFileUnderItsNewNumbers) {
  slurm.job_gpus = slurm.step_gpus = {0};
  slurm.start_slurmd();
  slurm.kernel.remove("/dev/gpu1");
  std::filesystem::create_symlink("/dev/random", slurm.kernel.gpu_file(1));
  EXPECT_THAT(slurm.launch(), ElementsAre("cpus=0,4 mem=100 gpus=0"));
  EXPECT_THAT(slurm.log, HasSubstr("gpu1 has new numbers"));
}

TEST_P(WholeStep, ReportsAnOomKillOnceWheneverItCame) {
  slurm.step.tasks = 3;
  for (const bool tasks_fail : {false, true}) {
    launch();
    const char* file = v1() ? "/memory.oom_control" : "/memory.events";
    slurm.kernel.put(slurm.kernel.directory(PINFOLD_MEMORY, slurm.step_group()) + file, "oom_kill 2");
    EXPECT_EQ(slurm.finish(tasks_fail), 1);
  }
  EXPECT_THAT(slurm.log, HasSubstr("2 oom_kill event(s)"));
}

TEST_P(WholeStep, MemoryShrinksAndDoesNotGrow) {
  slurm.node.cgroup.constrain_kmem = true;
  launch();
  EXPECT_TRUE(pinfold_step_shrink_memory(60, 50));
  EXPECT_FALSE(pinfold_step_shrink_memory(70, 50));
  EXPECT_EQ(slurm.kernel.memory_limit(FakeSlurm::pid_of(0)), 50U << 20U);
}

TEST_P(WholeStep, AdoptsIntoTheExternStepOnlyWhileItIsFenced) {
  constexpr pid_t kLogin = 6'000'000;
  slurm.step.kind = PINFOLD_EXTERN;
  slurm.kernel.fork(1, kLogin);
  launch();
  EXPECT_TRUE(pinfold_step_adopt(kLogin));
  EXPECT_EQ(slurm.kernel.affinity(kLogin).list(), "0,4");
  EXPECT_FALSE(slurm.kernel.may_open(kLogin, slurm.kernel.gpu_file(0)));
  slurm.has_bpf_token = false;
  launch();
  EXPECT_FALSE(pinfold_step_adopt(kLogin));
}

TEST(WholeStepOnV2, RunsOnWhatACgroupAboveLeavesAndDrainsWhereThatIsNothing) {
  FakeSlurm slurm(false);
  slurm.start_slurmd();
  slurm.kernel.set_cpus("/slurm", "1-3,5-7");
  slurm.step.job_cores = slurm.step.step_cores = "0,2";
  slurm.step.tasks = 2;
  slurm.step.cpu_bind_kind = PINFOLD_BIND_MASKS;
  slurm.step.cpu_bind = "0x11,0x22";
  EXPECT_THAT(slurm.launch(), ElementsAre("cpus=1,5 mem=100 gpus=", "cpus=1,5 mem=100 gpus="));
  EXPECT_EQ(slurm.drain_reason, "");
  slurm.step.step_cores = "0";
  EXPECT_THAT(slurm.launch(), IsEmpty());
  EXPECT_THAT(slurm.drain_reason, HasSubstr("withholds CPUs 0,4"));
}

TEST(WholeStepOnV2, DrainsWhereTheControllerIsNotDelegated) {
  FakeSlurm slurm(false);
  slurm.start_slurmd();
  slurm.step.kind = PINFOLD_EXTERN;
  slurm.launch();
  slurm.kernel.remove("/sys/fs/cgroup/slurm/cpuset.cpus.effective");
  slurm.kernel.put("/sys/fs/cgroup/slurm/cgroup.controllers", "cpu memory");
  slurm.launch();
  EXPECT_THAT(slurm.drain_reason, HasSubstr("the cpuset cgroup controller is not available"));
}

}  // namespace
}  // namespace pinfold
