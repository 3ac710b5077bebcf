// What slurmd says at its start, and the survey that it leaves for the steps.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fake_slurm.h"

namespace pinfold {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Slurmd : public testing::Test {
 protected:
  // The extern step starts without a hook in slurmd, so nothing mends the survey for it.
  std::string cpus_of_extern_step() {
    slurm.step.kind = PINFOLD_EXTERN;
    slurm.launch();
    return slurm.kernel.get("/sys/fs/cgroup" + slurm.step_group() + "/cpuset.cpus.effective");
  }
  void lose_survey() { slurm.kernel.remove("/spool/pinfold-n1.survey"); }

  FakeSlurm slurm{false};
};

TEST_F(Slurmd, LogsTheMapOnceAndNoWarningOnAHealthyNode) {
  slurm.node.reserved_threads = "6-7";
  ASSERT_TRUE(slurm.start_slurmd());
  EXPECT_THAT(slurm.log, AllOf(HasSubstr("abstract cores 0-1 are kernel CPUs 0,2,4,6"),
                               HasSubstr("kernel CPUs 3,7"), Not(HasSubstr("warning"))));
  slurm.log.clear();
  slurm.node.release.reconfigures_in_place = true;
  pinfold_daemon_launch(&slurm.node, 4);
  EXPECT_EQ(slurm.log, "");
}

TEST_F(Slurmd, WarnsOfEachFenceThatIsOffAndOfWrongCores) {
  slurm.node.cgroup = {};
  slurm.node.reserved_threads = "0,4";
  slurm.gres_records = {{"gpu", "2-3", 1, false}, {"gpu", "0-9", 1, false}, {"gpu", "2", 3, false}};
  ASSERT_TRUE(slurm.start_slurmd());
  EXPECT_THAT(slurm.log, AllOf(HasSubstr("Fix: ConstrainCores=yes"), HasSubstr("Fix: ConstrainDevices=yes"),
                               HasSubstr("Fix: Cores=0-1"), HasSubstr("Fix: Cores=2-3"),
                               HasSubstr("CpuSpecList=0-1"), HasSubstr("1 File= that is not a device")));
}

TEST_F(Slurmd, WarnsOfAGpuThatNoFileLeadsTo) {
  const std::string function = "/sys/bus/pci/devices/0000:c1:00.0";
  slurm.kernel.put(function + "/class", "0x030200");
  slurm.kernel.put(function + "/vendor", "0x10de");
  slurm.kernel.put("/proc/driver/nvidia/gpus/0000:c1:00.0/information", "Device Minor: \t 5");
  ASSERT_TRUE(slurm.start_slurmd());
  EXPECT_THAT(slurm.log, AllOf(HasSubstr("GPU at PCI 0000:c1:00.0"), HasSubstr("/dev/nvidia5")));
}

TEST_F(Slurmd, FindsWhereNvidiaFilesMigInstancesAndAmdPartitionsAre) {
  const FakeKernel& kernel = slurm.kernel;
  kernel.put("/sys/bus/pci/devices/0000:c1:00.0/numa_node", "1");
  kernel.put("/sys/bus/pci/devices/0000:c1:00.0/local_cpulist", "1,3,5,7");
  kernel.put("/proc/driver/nvidia/gpus/0000:c1:00.0/information", "Device Minor: \t 5");
  kernel.put("/proc/driver/nvidia-caps/mig-minors", "config 1\ngpu5/gi1/access 12");
  kernel.put("/sys/dev/char/drm/renderD129/dev", "226:129");
  kernel.put("/sys/class/kfd/kfd/topology/nodes/2/properties",
             "drm_render_minor 129\nlocation_id 49409\ndomain 0");
  std::filesystem::create_directory_symlink("drm/renderD129", kernel.root() + "/sys/dev/char/226:129");
  slurm.devices = {{"/dev/nvidia5", 195, 5, 0},
                   {"/dev/nvidia-caps/nvidia-cap12", 236, 12, 1},
                   {"/dev/dri/renderD129", 226, 129, 2}};
  slurm.gres_records = {{"gpu", nullptr, 3, false}};
  ASSERT_TRUE(slurm.start_slurmd());
  for (const char* numbers : {"195:5", "236:12", "226:129"}) {
    EXPECT_THAT(slurm.log,
                HasSubstr(formatted("(c {}) is at PCI 0000:c1:00.0, beside abstract cores 2-3", numbers)));
  }
}

TEST_F(Slurmd, SaysWhenItMustIgnoreCores) {
  slurm.gres_records = {{"gpu", nullptr, 3, false}};
  ASSERT_TRUE(slurm.start_slurmd());
  EXPECT_THAT(slurm.log, Not(HasSubstr("warning")));
  slurm.gres_records = {{"gpu", "0-1", 3, false}};
  ASSERT_TRUE(slurm.start_slurmd());
  EXPECT_THAT(slurm.log, HasSubstr("warning: Slurm's GRES records do not line up"));
}

TEST_F(Slurmd, SaysWhenAnOldReleaseKeepsFreedCores) {
  slurm.node.release = pinfold_release_of(22U << 16U | 5U << 8U);
  slurm.node.reserved_core_count = 1;
  slurm.start_slurmd();
  slurm.node.reserved_core_count = 0;
  pinfold_daemon_launch(&slurm.node, 4);
  EXPECT_THAT(slurm.log, HasSubstr("core 3 is no longer reserved"));
}

TEST_F(Slurmd, DoesNotStartWhereSwapCannotBeFenced) {
  slurm.node.cgroup.constrain_swap = true;
  slurm.has_swap_accounting = false;
  EXPECT_FALSE(slurm.start_slurmd());
  EXPECT_THAT(slurm.log, HasSubstr("swapaccount=1"));
}

TEST_F(Slurmd, AStepWithoutTheSurveyKeepsItsNumbersWhileCpusAreOffline) {
  slurm.start_slurmd();
  lose_survey();
  setenv("HWLOC_SYNTHETIC", "package:1 core:3 pu:2(indexes=2,6,1,5,3,7)", 1);
  slurm.kernel.set_online(cpus("1-3,5-7"));
  slurm.step.job_cores = slurm.step.step_cores = "1";
  EXPECT_EQ(cpus_of_extern_step(), "2,6");
  slurm.cpu_table.at(0) = 1;  // as where the CPU numbers had gaps from the start
  cpus_of_extern_step();
  EXPECT_THAT(slurm.drain_reason, HasSubstr("restart slurmd"));
}

TEST_F(Slurmd, AStepThatIsNotToldOfAllowEcoresHasThem) {
  slurm.kernel.describe_machine(
      {}, R"(<cpukind cpuset="0x55"><info name="CoreType" value="IntelCore"/></cpukind>)");
  slurm.node.allows_efficiency_cores = true;
  ASSERT_TRUE(slurm.start_slurmd());

  slurm.node.allows_efficiency_cores = false;
  slurm.step.job_cores = slurm.step.step_cores = "3";
  EXPECT_EQ(cpus_of_extern_step(), "3,7");
  lose_survey();
  slurm.step.job_cores = slurm.step.step_cores = "2";
  EXPECT_EQ(cpus_of_extern_step(), "1,5");
}

}  // namespace
}  // namespace pinfold
