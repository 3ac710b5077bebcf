#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support.h"

namespace pinfold {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> lists(const std::vector<CpuSet>& masks) {
  std::vector<std::string> texts;
  std::ranges::transform(masks, std::back_inserter(texts), &CpuSet::list);
  return texts;
}

class CpuPlanTest : public testing::Test {
 protected:
  const Machine machine = machine_of(synthetic(2, 2, 2, true));
};

TEST_F(CpuPlanTest, GivesJobAndStepTheirCpusAndLeavesSoundMasksAlone) {
  Request request = request_for("0-2", "1");
  request.masks = {cpus("2"), cpus("7")};
  const CpuPlan plan = plan_for(machine, request);
  EXPECT_EQ(plan.job.list(), "0-2,4-6");
  EXPECT_EQ(plan.step.list(), "2,6");
  EXPECT_THAT(lists(plan.masks), ElementsAre("2", "7"));
  EXPECT_TRUE(plan.warnings.empty() && plan.notes.empty());
}

TEST_F(CpuPlanTest, NeverPlansAnEmptyOrForeignCpuset) {
  EXPECT_THROW(plan_for(machine, request_for("")), Error);
  EXPECT_THROW(plan_for(machine, request_for("0", "1")), Error);
}

TEST_F(CpuPlanTest, WarnsOfAnOfflineThreadAndDrainsForAnOfflineCore) {
  Request request = request_for("0-1");
  request.masks = {cpus("0,4"), cpus("6")};
  const CpuPlan plan = plan_cpus(machine, fenced_node(), request, cpus("0-5,7"), {});
  EXPECT_EQ(plan.step.list(), "0,2,4");
  EXPECT_THAT(lists(plan.masks), ElementsAre("0,4", "0,2,4"));
  EXPECT_THAT(plan.warnings, ElementsAre(HasSubstr("CPUs 6 are offline")));
  EXPECT_THAT(error_of<NodeFault>([&] { plan_cpus(machine, fenced_node(), request, cpus("0-1,3-5,7"), {}); }),
              HasSubstr("cores 1 are offline"));
}

TEST(CpuPlan, DealsMasksAfreshWhereSlurmsTableIsUnsound) {
  const Machine machine =
      machine_of(Hwloc::of_synthetic("package:2 core:1 pu:2(indexes=0,4,1,5)").topology({}));
  const std::vector table{Cpu{0}, Cpu{1}, Cpu{1}, Cpu{3}};
  Request request = request_for("0-1");
  request.tasks = 2;
  request.masks = {cpus("0-1"), cpus("1,3")};
  EXPECT_THAT(lists(plan_cpus(machine, fenced_node(), request, cpus("0-1,4-5"), table).masks),
              ElementsAre("0,4", "1,5"));
  request.masks_are_users = true;
  request.masks = {cpus("1"), cpus("3")};
  EXPECT_THAT(lists(plan_cpus(machine, fenced_node(), request, cpus("0-1,4-5"), table).masks),
              ElementsAre("1", "0-1,4-5"));
}

TEST(Masks, WhatCannotBeReadIsLeftToSlurm) {
  EXPECT_EQ(print_masks(parse_masks(PINFOLD_BIND_MASKS, "0x11,22")), "0x11,0x22");
  EXPECT_EQ(print_masks(parse_masks(PINFOLD_BIND_CPUS, "0,4")), "0x1,0x10");
  EXPECT_TRUE(parse_masks(PINFOLD_BIND_MASKS, "0x11,\n").empty());
  EXPECT_TRUE(parse_masks(PINFOLD_BIND_CPUS, "99999999999").empty());
}

std::vector<std::uint64_t> mib(const pinfold_memory_limits& limits) {
  return {limits.hard >> 20U, limits.soft >> 20U,
          limits.with_swap == PINFOLD_UNSET ? 0 : limits.with_swap >> 20U};
}

TEST(Memory, RefusesAJobThatWouldStarveSlurmstepd) {
  NodeConfig config = fenced_node();
  EXPECT_EQ(job_memory_limits(config, 1).hard >> 20U, 30);
  config.cgroup.min_ram_mib = 0;
  EXPECT_THROW(job_memory_limits(config, 1), Error);
  EXPECT_EQ(job_memory_limits(config, 2).hard >> 20U, 2);
  config.cgroup.allowed_ram_percent = 50;
  EXPECT_THROW(job_memory_limits(config, 2), Error);
}

// The values follow from the manual of cgroup.conf. The VM compares with task/cgroup to the byte.
TEST(Memory, FollowsEachKeyOfCgroupConf) {
  NodeConfig config = fenced_node();
  EXPECT_THAT(mib(memory_limits(config, 100)), ElementsAre(100, 100, 0));
  EXPECT_THAT(mib(memory_limits(config, 1)), ElementsAre(30, 30, 0));
  EXPECT_THAT(mib(memory_limits(config, 0)), ElementsAre(800, 800, 0));
  config.cgroup.allowed_ram_percent = 50;
  EXPECT_THAT(mib(memory_limits(config, 100)), ElementsAre(50, 50, 0));
  config.cgroup.allowed_ram_percent = 150;
  config.cgroup.constrain_swap = true;
  config.cgroup.allowed_swap_percent = 25;
  EXPECT_THAT(mib(memory_limits(config, 100)), ElementsAre(150, 100, 175));
  config.cgroup.max_ram_percent = 50;
  config.cgroup.max_swap_percent = 12.5;
  EXPECT_THAT(mib(memory_limits(config, 600)), ElementsAre(400, 400, 500));
  config.cgroup.constrain_ram = false;
  EXPECT_THAT(mib(memory_limits(config, 100)), ElementsAre(125, 100, 125));
}

TEST(Memory, LimitsKernelMemoryWhereTheReleaseHasTheKeys) {
  NodeConfig config = fenced_node();
  EXPECT_EQ(memory_limits(config, 100).kernel, PINFOLD_UNSET);
  config.cgroup.constrain_kmem = true;
  config.cgroup.allowed_kmem_bytes = -1;
  config.cgroup.max_kmem_percent = 50;
  config.cgroup.min_kmem_mib = 30;
  EXPECT_EQ(memory_limits(config, 100).kernel >> 20U, 50);
  config.cgroup.allowed_kmem_bytes = 1024;
  EXPECT_EQ(memory_limits(config, 100).kernel >> 20U, 30);
}

std::vector<std::string> rules(const std::vector<unsigned>& minors, const std::vector<unsigned>& known_minors,
                               const Grants& grants) {
  std::vector<GresDevice> devices;
  std::vector<DeviceId> known;
  for (std::size_t at = 0; at < minors.size(); ++at) {
    devices.push_back(gpu(minors[at], {}));
    known.push_back({false, 195, known_minors[at]});
  }
  std::vector<std::string> texts;
  for (const DeviceRule& rule : plan_devices(devices, known, grants)) {
    texts.push_back(formatted("{}{}", rule.allowed ? '+' : '-', rule.id.minor));
  }
  return texts;
}

TEST(DeviceRules, NeverGrantWhatTheLevelAboveLacks) {
  EXPECT_EQ(limited_to({true, true, false}, {true, false, true}), (Grants{true, false, false}));
}

TEST(DeviceRules, FollowTheNumbersThatFilesHaveNow) {
  EXPECT_THAT(rules({0, 1}, {0, 1}, {true, false}), ElementsAre("+0", "-1"));
  EXPECT_THAT(rules({0, 7}, {0, 1}, {true, false}), ElementsAre("+0", "-7", "-1"));
  EXPECT_THAT(rules({1, 0}, {0, 1}, {true, false}), ElementsAre("+1", "-0"));
  EXPECT_THAT(rules({0, 0}, {0, 0}, {false, true}), ElementsAre("+0"));
}

}  // namespace
}  // namespace pinfold
