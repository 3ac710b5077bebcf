// The five failures that pinfold exists to end, each on the machine where it was reported.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "rules/rules.h"
#include "support.h"

namespace pinfold {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

auto remedy(const char* text) { return Field(&Finding::remedy, testing::Property(&Remedy::text, text)); }

TEST(IncidentA, EachFenceThatIsOffNamesItsKey) {
  NodeConfig config = fenced_node();
  EXPECT_TRUE(check_fences(config, true).empty());
  config.cgroup = {};
  EXPECT_THAT(check_fences(config, true),
              ElementsAre(remedy("ConstrainCores=yes"), remedy("ConstrainRAMSpace=yes"),
                          remedy("ConstrainDevices=yes")));
  EXPECT_EQ(check_fences(config, false).size(), 2);
}

TEST(IncidentA, AGpuThatNoFileLeadsToIsNamed) {
  const std::vector<PciGpu> bus{{gpu(0, {}).location, "/dev/nvidia0"}, {gpu(1, {}).location, "/dev/nvidia1"}};
  EXPECT_THAT(check_open_gpus(bus, std::vector{gpu(0, {})}),
              ElementsAre(Field(&Finding::text, HasSubstr("0000:01:00.0"))));
}

TEST(IncidentB, TheExclusiveJobRunsAndAnyOtherDrainsTheNode) {
  const Node node = node_of(machine_of(synthetic(2, 16, 2)));
  StepRequest request = request_for("0-63");
  request.slurmctld_cores = 64;
  const Fence fence = fence_for(node, request);
  EXPECT_EQ(fence.cpus.step.list(), "0-63");
  EXPECT_THAT(fence.warnings, ElementsAre(HasSubstr("counts 64 cores on this node and slurmd counts 32")));
  EXPECT_EQ(fence_for(node, request_for("0-63", "40")).cpus.step.list(), "0-63");

  request.job_cores = request.step_cores = cores("31-32");
  const Refusal refusal = refusal_of(node, request);
  EXPECT_THAT(refusal.reason, AllOf(HasSubstr("64"), HasSubstr("32: restart slurmctld")));
  EXPECT_TRUE(refusal.drains_node);
}

class IncidentC : public testing::Test {
 protected:
  const Machine machine = machine_of(synthetic(2, 18, 2));
  NodeConfig config = fenced_node();
};

TEST_F(IncidentC, ReservedCoresAreLoggedInBothNumberingsAndComeBack) {
  config.reservation.core_count = 1;
  EXPECT_THAT(describe_node(machine, config, {}),
              testing::Contains("reserved: abstract cores 35, abstract CPUs 70-71, kernel CPUs 35,71"));
  const Fence fence = fence_for(node_of(machine, config), request_for("0-35"));
  EXPECT_EQ(fence.cpus.step.list(), "0-34,36-70");
  EXPECT_EQ(fence.cpus.job.list(), "0-71");
  config.reservation.core_count = 0;
  EXPECT_EQ(fence_for(node_of(machine, config), request_for("0-35")).cpus.step.list(), "0-71");
  EXPECT_THAT(check_slurmctld(machine, machine.geometry(), config.reservation,
                              {machine.geometry(), {0, ThreadSet::parse("70-71")}}),
              ElementsAre(Field(&Finding::code, Code::stale_reservation)));
}

TEST_F(IncidentC, ReservedCoresAreTakenFromEachSocketInTurn) {
  EXPECT_EQ((Reservation{3, {}, false}.cores(machine).list()), "17,34-35");
  EXPECT_EQ((Reservation{3, {}, true}.cores(machine).list()), "0-1,18");
}

TEST_F(IncidentC, AStepKeepsReservedCoresThatItAskedForOrCannotDoWithout) {
  config.reservation.core_count = 1;
  Node node = node_of(machine, config);
  StepRequest request = request_for("34-35", "", 2);
  bind(node, request, {cpus("34,70"), cpus("35,71")});
  EXPECT_THAT(fence_for(node, request).notes, ElementsAre(HasSubstr("cannot run without them")));
  request.masks.clear();
  EXPECT_EQ(fence_for(node, request).cpus.step.list(), "34,70");
  request.own_core_spec = true;
  EXPECT_EQ(fence_for(node, request).cpus.step.list(), "34-35,70-71");
}

TEST_F(IncidentC, AListInKernelNumbersGetsTheRightOne) {
  EXPECT_THAT(check_reservation(machine, {0, ThreadSet::parse("35,71")}),
              ElementsAre(remedy("if the list is meant as kernel CPU numbers, write CpuSpecList=70-71")));
  EXPECT_TRUE(check_reservation(machine, {0, ThreadSet::parse("70-71")}).empty());
  EXPECT_TRUE(check_reservation(machine, {0, ThreadSet::parse("0")}).empty());
}

TEST(IncidentD, ADeviceOffTheBusTakesItsPlaceFromCores) {
  const Machine machine = machine_of(synthetic(2, 12, 2));
  const std::vector<GresDevice> devices{{"/dev/tty0", {false, 4, 0}, "gpu", 0, cores("0,1"), {}}};
  const Fence fence = fence_for(node_of(machine), request_for("0"));
  EXPECT_EQ(fence.cpus.step.mask(), "0x1000001");
  const Reach reach = Locality(machine, devices).reach({true});
  EXPECT_TRUE(reach.local(fence.cpus.step));
  EXPECT_FALSE(reach.local(machine.cpus_of(cores("12"))));
  EXPECT_TRUE(check_gres_cores(machine, {}, devices).empty());
}

class IncidentE : public testing::Test {
 protected:
  const Machine machine = machine_of(synthetic(2, 10, 1, true));
  const char* const copied = "0,2,4,6,8,10,12,14,16,18";
  const std::vector<GresDevice> devices{gpu(0, cpus(copied), copied), gpu(1, cpus(copied), copied)};
};

TEST_F(IncidentE, CoresCopiedFromNvidiaSmiAreCorrected) {
  EXPECT_EQ(machine.cpus_of(cores(copied)).list(), "0-1,4-5,8-9,12-13,16-17");
  EXPECT_THAT(check_gres_cores(machine, {}, devices), ElementsAre(remedy("Cores=0-9")));
  for (const char* fine : {"", "0-9", "0-4", "0-19"}) {
    EXPECT_FALSE(cores_are_wrong(machine, gpu(0, cpus(copied), fine))) << fine;
  }
  EXPECT_FALSE(cores_are_wrong(machine, gpu(0, {}, copied)));
}

TEST_F(IncidentE, ThreadIdsAreCorrected) {
  const Machine second = machine_of(synthetic(2, 16, 2));
  const std::vector gpus{gpu(0, cpus("0-15,32-47"), "0-30:2"), gpu(1, cpus("16-31,48-63"), "32-62:2")};
  EXPECT_THAT(check_gres_cores(second, {}, gpus), ElementsAre(remedy("Cores=0-15"), remedy("Cores=16-31")));
}

TEST_F(IncidentE, OnlyCoresThatTheWrongLineGaveCount) {
  const auto notes = [&](const Grants& grants, const char* step_cores) {
    StepRequest request = request_for(step_cores);
    request.job_grants = request.step_grants = grants;
    return join(fence_for(node_of(machine, fenced_node(), devices), request).notes, "");
  };
  EXPECT_THAT(notes({true, false}, copied), AllOf(HasSubstr("cores 10,12,14,16,18 (CPUs 1,5,9,13,17)"),
                                                  HasSubstr("/dev/nvidia0"), HasSubstr("gres.conf")));
  EXPECT_EQ(notes({true, true}, "0,2") + notes({true, true}, "11") + notes({false, false}, copied), "");
}

TEST_F(IncidentE, EnforceBindingRefusesUnlessExcused) {
  Node node = node_of(machine, fenced_node(), devices);
  const auto warnings = [&](pinfold_gres_flag flag, const char* job_cores = "10") {
    StepRequest request = request_for(job_cores);
    request.job_grants = request.step_grants = {true, true};
    request.flag = flag;
    return fence_for(node, request).warnings.size();
  };
  EXPECT_THROW(warnings(PINFOLD_ENFORCE_BINDING), Error);
  EXPECT_EQ(warnings(PINFOLD_NO_FLAG), 0);
  EXPECT_EQ(warnings(PINFOLD_DISABLE_BINDING), 0);
  EXPECT_EQ(warnings(PINFOLD_ENFORCE_BINDING, "0-19"), 1);
  EXPECT_EQ(warnings(PINFOLD_NO_ANSWER), 1);
  node.settings.enforce_binding_warns = true;
  EXPECT_EQ(warnings(PINFOLD_ENFORCE_BINDING), 1);
  node.settings.enforce_binding_warns = false;
  node.config.enforces_binding_by_default = true;
  EXPECT_EQ(warnings(PINFOLD_ENFORCE_BINDING), 1);
}

}  // namespace
}  // namespace pinfold
