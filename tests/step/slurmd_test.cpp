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
    return slurm.kernel.get("/sys/fs/cgroup" + slurm.step_group() + "/cpuset.cpus");
  }
  void lose_survey() { slurm.kernel.remove("/spool/pinfold-n1.survey"); }

  // Has hwloc find this machine, on which the given CPUs are Intel's performance cores.
  void use_hybrid_processor(const char* performance_mask) {
    std::string cores;
    for (unsigned cpu = 0; cpu < 4; ++cpu) {
      const std::string sets = formatted(
          R"(os_index="{0}" cpuset="{1:#x}" complete_cpuset="{1:#x}" nodeset="0x1" complete_nodeset="0x1")",
          cpu, 1U << cpu);
      cores += formatted(R"(<object type="Core" {0}><object type="PU" {0}/></object>)", sets);
    }
    const char* all =
        R"(os_index="0" cpuset="0xf" complete_cpuset="0xf" nodeset="0x1" complete_nodeset="0x1")";
    slurm.kernel.put("/hybrid.xml", formatted(R"(<?xml version="1.0"?>
<topology version="2.0"><object type="Machine" {0} allowed_cpuset="0xf" allowed_nodeset="0x1"><object type="NUMANode" {0}/>{1}</object>
<cpukind cpuset="{2}"><info name="CoreType" value="IntelCore"/></cpukind></topology>)",
                                              all, cores, performance_mask));
    unsetenv("HWLOC_SYNTHETIC");
    setenv("HWLOC_XMLFILE", (slurm.kernel.root() + "/hybrid.xml").c_str(), 1);
  }
  void TearDown() override { unsetenv("HWLOC_XMLFILE"); }

  FakeSlurm slurm{false};
};

TEST_F(Slurmd, LogsTheMapOnceAndNoWarningOnAHealthyNode) {
  slurm.node.reserved_threads = "6-7";
  ASSERT_TRUE(slurm.start_slurmd());
  EXPECT_THAT(slurm.log, AllOf(HasSubstr("abstract cores 0-1 are kernel CPUs 0,2,4,6"),
                               HasSubstr("kernel CPUs 3,7"), Not(HasSubstr("warning"))));
  slurm.log.clear();
  slurm.node.reconfigures_in_place = true;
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
                               HasSubstr("CpuSpecList=0-1"), HasSubstr("1 File= that is no device")));
}

TEST_F(Slurmd, WarnsOfAGpuThatNoFileLeadsTo) {
  const std::string function = "/sys/bus/pci/devices/0000:c1:00.0";
  slurm.kernel.put(function + "/class", "0x030200");
  slurm.kernel.put(function + "/vendor", "0x10de");
  slurm.kernel.put("/proc/driver/nvidia/gpus/0000:c1:00.0/information", "Device Minor: \t 5");
  ASSERT_TRUE(slurm.start_slurmd());
  EXPECT_THAT(slurm.log, AllOf(HasSubstr("GPU at PCI 0000:c1:00.0"), HasSubstr("/dev/nvidia5")));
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
  slurm.node.reconfigures_in_place = true;
  slurm.node.reserved_core_count = 1;
  slurm.start_slurmd();
  slurm.node.reserved_core_count = 0;
  pinfold_daemon_launch(&slurm.node, 4);
  EXPECT_THAT(slurm.log, HasSubstr("cores 3 are no longer reserved"));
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
  use_hybrid_processor("0x3");
  slurm.cpu_table = {0, 1, 2, 3};
  slurm.node.cpu_table = slurm.cpu_table.data();
  slurm.node.cpu_table_size = slurm.node.cpus = slurm.node.cores_per_socket = 4;
  slurm.node.sockets = slurm.node.threads_per_core = 1;
  slurm.kernel.set_online(cpus("0-3"));
  slurm.node.allows_efficiency_cores = true;
  ASSERT_TRUE(slurm.start_slurmd());

  slurm.node.allows_efficiency_cores = false;
  slurm.step.job_cores = slurm.step.step_cores = "3";
  EXPECT_EQ(cpus_of_extern_step(), "3");
  lose_survey();
  slurm.step.job_cores = slurm.step.step_cores = "2";
  EXPECT_EQ(cpus_of_extern_step(), "2");
}

}  // namespace
}  // namespace pinfold
