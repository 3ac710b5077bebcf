// The options of --pinfold, through whole steps.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fake_slurm.h"

namespace pinfold {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;

// srun -n4 --gres=gpu:4 on the whole node, with masks that go round the sockets.
class Options : public testing::Test {
 protected:
  Options() {
    slurm.ask_for_a_gpu_each();
    slurm.step.device_bind = nullptr;
    slurm.step.command_line.show_binding = true;
    slurm.gpu_variables = {{"CUDA_VISIBLE_DEVICES", "0,1,2,3"}};
  }

  // Each task's CPUs.
  std::string launch(const char* options) {
    slurm.step.command_line.options = options;
    slurm.kernel.user_stderr.clear();
    slurm.start_slurmd();
    std::vector<std::string> lists;
    for (const std::string& task : slurm.launch()) lists.push_back(task.substr(5, task.find(' ') - 5));
    return join(lists, " ");
  }
  // Without pinfold's record of them.
  Environment variables(unsigned task) {
    Environment own = slurm.task_variables[FakeSlurm::pid_of(task)];
    own.erase(PINFOLD_SET_VARIABLE);
    return own;
  }
  void set_default(const char* options) {
    slurm.node.settings.default_options = pinfold_read_default(options).set;
  }

  FakeSlurm slurm{false};
  const std::string& told = slurm.kernel.user_stderr;
  const std::string stock = "0,4 1,5 2,6 3,7";
  const std::string laid_out = "0,4 2,6 1,5 3,7";
};

TEST_F(Options, WithoutAnyTheReportSaysWhoIsRemoteAndWhatToChange) {
  EXPECT_EQ(launch(nullptr), stock);
  EXPECT_THAT(told, HasSubstr(", remote; GPU 1 is " + slurm.kernel.gpu_file(1) +
                              ", its share by rank; memory default; the tasks share their GPUs"));
  EXPECT_EQ(std::ranges::count(told, '\n'), 4);
  EXPECT_THAT(slurm.log, AllOf(HasSubstr("far from their GPUs: ranks 1-2"), HasSubstr("add --pinfold=cpu")));
  EXPECT_THAT(variables(1), IsEmpty());
}

TEST_F(Options, EachSetsItsOwnThingAndTheFenceStaysTheSteps) {
  EXPECT_EQ(launch("cpu"), laid_out);
  EXPECT_THAT(variables(2), IsEmpty());
  EXPECT_EQ(launch("GPU"), stock);
  EXPECT_THAT(variables(2), ElementsAre(Pair("CUDA_VISIBLE_DEVICES", "2")));
  EXPECT_TRUE(slurm.kernel.may_open(FakeSlurm::pid_of(2), slurm.kernel.gpu_file(0)));
  EXPECT_EQ(launch("omp"), stock);
  EXPECT_THAT(variables(2), ElementsAre(Pair("OMP_NUM_THREADS", "1")));
  EXPECT_EQ(launch("omp-bind"), stock);
  EXPECT_THAT(variables(2), ElementsAre(Pair("OMP_NUM_THREADS", "1"), Pair("OMP_PLACES", "cores"),
                                        Pair("OMP_PROC_BIND", "spread")));
  EXPECT_EQ(launch("cpu, mem"), laid_out);
  EXPECT_THAT(told, HasSubstr("local (numa); GPU 2 is " + slurm.kernel.gpu_file(2) +
                              ", its share by rank; memory prefers NUMA node 1\n"));
  launch("cpu,gpu");
  EXPECT_THAT(told, HasSubstr("local (numa); GPU 0 is " + slurm.kernel.gpu_file(2) + "; memory default\n"));
}

TEST_F(Options, PlusAndMinusChangeTheSitesWhoseAllIsWithoutGpuAndOmp) {
  set_default("all");
  EXPECT_EQ(launch(nullptr), laid_out);
  EXPECT_THAT(variables(2), IsEmpty());
  EXPECT_EQ(launch("+gpu,-mem"), laid_out);
  EXPECT_THAT(variables(2), ElementsAre(Pair("CUDA_VISIBLE_DEVICES", "2")));
  EXPECT_THAT(told, Not(HasSubstr("prefers")));
  EXPECT_EQ(launch("-cpu"), stock);
  EXPECT_EQ(launch("all,-gpu"), laid_out);
  EXPECT_THAT(variables(2), ElementsAre(Pair("OMP_NUM_THREADS", "1")));
}

TEST_F(Options, TheSitesYieldToAnyCpuBindAndLeaveNoCpuIdle) {
  set_default("cpu");
  slurm.step.asked_cpu_bind = "sockets";
  EXPECT_EQ(launch(nullptr), stock);
  EXPECT_THAT(slurm.log, HasSubstr("default=cpu is not met: the step has its own --cpu-bind"));
  EXPECT_EQ(launch("+gpu"), stock);
  EXPECT_EQ(launch("cpu"), laid_out);
  slurm.step.asked_cpu_bind = "threads";
  EXPECT_EQ(launch(nullptr), stock);
  slurm.step.asked_cpu_bind = nullptr;
  slurm.step.tasks = 3;
  slurm.step.cpu_bind = "0xff";
  slurm.job_gpus = slurm.step_gpus = {};
  EXPECT_EQ(launch("cpu"), "0,4 2,6 1,5");
  EXPECT_EQ(launch(nullptr), "0,4 2,6 1,3,5,7");
}

TEST_F(Options, TheSitesGoWithTheHintForOneThreadACore) {
  set_default("all");
  slurm.step.asked_cpu_bind = "threads";
  slurm.step.threads_per_core = 1;
  slurm.step.gave_cpus_per_task = false;
  slurm.step.cpu_bind = "0x1,0x2,0x4,0x8";
  EXPECT_EQ(launch(nullptr), "0 2 1 3");
}

TEST_F(Options, AllCountsNoThreadsForALauncher) {
  std::array<std::string, 2> arguments{"sh", "exec torchrun train.py"};
  std::array<char*, 3> command{arguments[0].data(), arguments[1].data(), nullptr};
  slurm.step.command = command.data();
  launch("all,-gpu");
  EXPECT_THAT(variables(0), IsEmpty());
  launch("omp");
  EXPECT_THAT(variables(0), ElementsAre(Pair("OMP_NUM_THREADS", "1")));
}

TEST_F(Options, WhatAnOuterStepWasGivenIsNotTheUsersChoice) {
  slurm.step.tasks = 1;
  slurm.step.cpu_bind = "0xff";
  launch("cpu,omp");
  slurm.job_variables.merge(slurm.task_variables[FakeSlurm::pid_of(0)]);
  ASSERT_EQ(slurm.job_variables["OMP_NUM_THREADS"], "4");
  const Environment outer = slurm.job_variables;

  slurm.step.tasks = 4;
  slurm.step.asked_cpu_bind = "mask_cpu:";
  slurm.job_variables["SLURM_CPU_BIND_LIST"] = "0x00FF";
  EXPECT_EQ(launch("cpu,omp"), laid_out);
  EXPECT_THAT(variables(0), ElementsAre(Pair("OMP_NUM_THREADS", "1")));
  EXPECT_FALSE(slurm.job_variables.contains("OMP_NUM_THREADS"));

  slurm.job_variables = outer;
  slurm.job_variables["SLURM_CPU_BIND_LIST"] = slurm.step.cpu_bind = "0x55";
  slurm.job_variables["OMP_NUM_THREADS"] = "3";
  slurm.job_variables[PINFOLD_SET_VARIABLE] += "SLURM_JOB_ID=7;";
  slurm.job_variables["SLURM_JOB_ID"] = "7";
  EXPECT_EQ(launch("cpu,omp"), "0,2,4,6 0,2,4,6 0,2,4,6 0,2,4,6");
  EXPECT_THAT(variables(0), IsEmpty());
  EXPECT_EQ(slurm.job_variables["OMP_NUM_THREADS"] + slurm.job_variables["SLURM_JOB_ID"], "37");
}

TEST_F(Options, AKernelThatRefusesMemIsMentionedOnceAndOnlyToWhoAsked) {
  slurm.kernel.refuses_memory_policies = true;
  set_default("mem");
  launch(nullptr);
  EXPECT_THAT(told, Not(HasSubstr("warning")));
  launch("mem");
  EXPECT_EQ(std::ranges::count(told, '\n'), 4 + 1);
  EXPECT_THAT(told, HasSubstr("warning: the kernel does not let the task prefer"));
}

TEST_F(Options, CpuFollowsTheWorkersOfATaskWithSeveralGpusToItself) {
  const auto is_followed = [&](const char* options) {
    launch(options);
    return told.find("its workers are placed as they start") != std::string::npos;
  };
  EXPECT_FALSE(is_followed("cpu"));
  slurm.step.tasks = 1;
  slurm.step.cpu_bind = "0xff";
  for (const pinfold_step_kind kind : {PINFOLD_TASKS, PINFOLD_BATCH}) {
    slurm.step.kind = kind;
    slurm.node.settings.follows_workers = false;
    set_default("cpu");
    EXPECT_TRUE(is_followed("cpu"));
    EXPECT_FALSE(is_followed(nullptr));
    EXPECT_THAT(told, AllOf(HasSubstr("spread over the NUMA nodes of its 4 GPUs"),
                            HasSubstr("add --pinfold=cpu"), Not(HasSubstr("local"))));
    slurm.node.settings.follows_workers = true;
    EXPECT_TRUE(is_followed(nullptr));
    EXPECT_FALSE(is_followed("-cpu"));
  }
  EXPECT_THAT(slurm.log, HasSubstr("(spread over the NUMA nodes of its 4 GPUs)"));
}

TEST_F(Options, TheUsersReplaceTheSitesAndABadOneLeavesSlurmsPlacement) {
  set_default("all");
  EXPECT_EQ(launch(nullptr), laid_out);
  EXPECT_THAT(told, Not(HasSubstr("warning")));
  EXPECT_EQ(launch("omp"), stock);
  EXPECT_EQ(launch("all,off"), stock);
  EXPECT_EQ(launch("cpu,gpus\n"), stock);
  EXPECT_THAT(told, HasSubstr("'gpus\\x0a' in --pinfold or SLURM_PINFOLD is not one of the options cpu, gpu, "
                              "nic, mem, omp, omp-bind, all and off"));
  EXPECT_EQ(slurm.drain_reason, "");
}

TEST_F(Options, AJobWithoutDevicesIsLaidOutWithoutAskingSlurmctld) {
  slurm.job_gpus = slurm.step_gpus = {};
  EXPECT_EQ(launch("cpu"), laid_out);
  EXPECT_EQ(slurm.gres_flag_requests, 0);
}

TEST_F(Options, DoNothingInABatchScriptEvenIfBad) {
  slurm.step.kind = PINFOLD_BATCH;
  slurm.step.tasks = 1;
  slurm.step.cpu_bind = "0xff";
  EXPECT_EQ(launch("all,nonsense"), "0-7");
  EXPECT_THAT(variables(0), IsEmpty());
}

TEST_F(Options, WhatTheUserChoseStandsAndIsSaid) {
  slurm.step.asked_cpu_bind = "mask_cpu:";
  slurm.step.asked_mem_bind = "local";
  slurm.step.gave_cpus_per_task = true;
  slurm.job_variables = {{"OMP_PLACES", "sockets"}};
  EXPECT_EQ(launch("cpu,mem,omp-bind"), stock);
  EXPECT_THAT(told, AllOf(HasSubstr("--pinfold=cpu cannot be met"), HasSubstr("--pinfold=mem cannot be met"),
                          HasSubstr("memory by --mem-bind=local")));
  EXPECT_THAT(variables(0), ElementsAre(Pair("OMP_NUM_THREADS", "2"), Pair("OMP_PROC_BIND", "spread")));
  slurm.step.asked_cpu_bind = nullptr;
  slurm.gres_flag = PINFOLD_DISABLE_BINDING;
  EXPECT_EQ(launch("cpu"), stock);
  EXPECT_THAT(told, HasSubstr("disable-binding"));
}

TEST_F(Options, SlurmsOwnFenceForEachTaskAndItsVariablesStand) {
  slurm.step.device_bind = "gres/gpu:map_gpu:3,2,1,0";
  slurm.task_gpus = {{3}, {2}, {1}, {0}};
  EXPECT_EQ(launch("cpu,gpu"), "1,5 3,7 0,4 2,6");
  EXPECT_THAT(variables(0), IsEmpty());
}

TEST_F(Options, WorkWithoutTaskAffinityAndForAnyTaskCount) {
  slurm.node.task_plugins = "task/cgroup_pinfold";
  slurm.step.tasks = 1;
  EXPECT_EQ(launch("cpu"), "0-7");
  slurm.step.tasks = 3;
  EXPECT_EQ(launch("cpu"), "0,4 2,6 1,5");
  slurm.step.tasks = 8;
  EXPECT_EQ(launch("cpu"), "0 2 4 6 1 3 5 7");
  slurm.step.tasks = 10;
  EXPECT_EQ(launch("cpu,omp-bind"), "0 2 4 6 0 1 3 5 7 1");
  EXPECT_THAT(told, AllOf(HasSubstr("so some share them"), HasSubstr("counted but not bound")));
  EXPECT_THAT(variables(0), ElementsAre(Pair("OMP_NUM_THREADS", "1")));
}

// With a cache to each core, a task that could go on either socket has to make way for those that cannot.
TEST_F(Options, ATaskWithGpusOnBothSocketsTakesWhatTheOthersLeave) {
  setenv("HWLOC_SYNTHETIC", "package:2 [numa] l3:2 core:1 pu:2(indexes=0,4,2,6,1,5,3,7)", 1);
  slurm.step.device_bind = "gres/gpu:mask_gpu:0x5,0x1,0x2,0x4";
  slurm.task_gpus = {{0, 2}, {0}, {1}, {2}};
  EXPECT_EQ(launch("cpu"), "1,5 0,4 2,6 3,7");
  EXPECT_THAT(told, AllOf(HasSubstr("remote: 1 of 2 GPUs"), Not(HasSubstr("remote;"))));
  slurm.task_gpus = {{0}, {0}, {1}, {2}};
  EXPECT_EQ(launch("cpu"), "0,4 2,6 3,7 1,5");
  EXPECT_THAT(told, HasSubstr("the tasks do not all fit beside their GPUs"));
}

TEST_F(Options, WhatCannotBeMetIsSaidAndTheStepRuns) {
  slurm.gpu_variables.clear();
  EXPECT_EQ(launch("all"), laid_out);
  EXPECT_THAT(told, AllOf(Not(HasSubstr("--pinfold=nic")), HasSubstr("--pinfold=gpu cannot be met")));
  launch("nic");
  EXPECT_THAT(told, HasSubstr("--pinfold=nic cannot be met"));
  slurm.gpu_variables = {{"CUDA_VISIBLE_DEVICES", "0,1,2,3"}};
  slurm.step.binds_closest = true;
  slurm.task_gpus.assign(4, {0, 1, 2, 3});
  launch("gpu");
  EXPECT_THAT(told, HasSubstr("--pinfold=gpu cannot be met: --gpu-bind, --accel-bind"));
}

TEST_F(Options, NicGivesTheNearestFastOneAndKeepsTheUsers) {
  const auto nic = [](unsigned bus, const char* pci_class, const char* device) {
    return formatted(
        R"(<object type="PCIDev" pci_busid="0000:{:02x}:00.0" pci_type="{} [15b3:101b] [0000:0000] 00">{}</object>)",
        bus, pci_class, device);
  };
  const std::string first =
      nic(0x20, "0207",
          R"(<object type="OSDev" name="mlx5_0" osdev_type="3"><info name="Port1State" value="1"/><info name="Port2State" value="4"/></object>)") +
      nic(0x21, "0200", R"(<object type="OSDev" name="eth0" osdev_type="2"/>)");
  const std::string second = nic(0x30, "0200", R"(<object type="OSDev" name="hsn1" osdev_type="2"/>)");
  slurm.kernel.describe_machine(
      {first, second},
      R"(<distances2 type="NUMANode" nbobjs="2" kind="5" indexing="os">)"
      R"(<indexes length="4">0 1 </indexes><u64values length="12">10 21 21 10 </u64values></distances2>)");
  slurm.job_variables = {{"FI_VERBS_IFACE", "ib9"}};
  launch("cpu,nic");
  EXPECT_THAT(variables(1), ElementsAre(Pair("UCX_NET_DEVICES", "mlx5_0:2")));
  // The ports' states count as they are when the step starts.
  const std::string ports = "/sys/bus/pci/devices/0000:20:00.0/infiniband/mlx5_0/ports";
  slurm.kernel.put(ports + "/1/state", "4: ACTIVE");
  launch("all");
  EXPECT_EQ(variables(1)["UCX_NET_DEVICES"], "mlx5_0:1");
  set_default("all");
  launch(nullptr);
  EXPECT_THAT(variables(1), IsEmpty());
  set_default("nic");
  slurm.job_variables["UCX_TLS"] = "tcp";
  for (const char* options : {"all", "+cpu", "nic"}) {
    launch(options);
    EXPECT_EQ(variables(1).contains("UCX_NET_DEVICES"), options == std::string_view("nic")) << options;
  }
  slurm.job_variables.erase("UCX_TLS");
  slurm.kernel.put("/etc/ucx/ucx.conf", "UCX_NET_DEVICES=mlx5_3:1");
  launch("all");
  EXPECT_FALSE(variables(1).contains("UCX_NET_DEVICES"));
  slurm.kernel.put(ports + "/1/state", "1: DOWN");
  launch("nic");
  EXPECT_THAT(variables(1), IsEmpty());

  ASSERT_TRUE(pinfold_read_setting("nics=hsn1", &slurm.node.settings));
  launch("nic");
  EXPECT_THAT(variables(2), ElementsAre(Pair("FI_CXI_DEVICE_NAME", "cxi1")));
  EXPECT_THAT(told, HasSubstr("NIC hsn1"));
  EXPECT_THAT(Hwloc::of_this_machine().topology({}).numa_nodes.at(1).distances, ElementsAre(21, 10));
}

}  // namespace
}  // namespace pinfold
