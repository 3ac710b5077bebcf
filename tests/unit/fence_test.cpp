#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fence/masks.h"
#include "fence/memory.h"
#include "fence/parts.h"
#include "support.h"

namespace pinfold {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class CpusetTest : public testing::Test {
 protected:
  Node node = node_of(machine_of(synthetic(2, 2, 2, true)));
};

TEST_F(CpusetTest, GivesJobAndStepTheirCpusAndLeavesRightMasksAlone) {
  StepRequest request = request_for("0-2", "1", 2);
  bind(node, request, {cpus("2"), cpus("7")});
  const Fence fence = fence_for(node, request);
  EXPECT_EQ(fence.cpus.job.list(), "0-2,4-6");
  EXPECT_EQ(fence.cpus.step.list(), "2,6");
  EXPECT_EQ(cpus_of_tasks(placement_for(node, request)), "2 7");
  EXPECT_TRUE(fence.masks == request.masks && fence.warnings.empty() && fence.notes.empty());
}

TEST_F(CpusetTest, IsNeverEmptyOrForeign) {
  EXPECT_FALSE(refusal_of(node, request_for("")).drains_node);
  EXPECT_FALSE(refusal_of(node, request_for("0", "1")).drains_node);
}

TEST_F(CpusetTest, WarnsOfAnOfflineThreadAndDrainsForAnOfflineCore) {
  StepRequest request = request_for("0-1", "", 2);
  bind(node, request, {cpus("0,4"), cpus("6")});
  node.online = cpus("0-5,7");
  const Fence fence = fence_for(node, request);
  EXPECT_EQ(fence.cpus.step.list(), "0,2,4");
  EXPECT_EQ(print_masks(fence.masks), "0x11,0x15");
  EXPECT_THAT(fence.warnings, ElementsAre(HasSubstr("CPU 6 is offline")));
  node.online = cpus("0-1,3-5,7");
  EXPECT_THAT(refusal_of(node, request).reason, HasSubstr("core 1 is offline"));
  EXPECT_TRUE(refusal_of(node, request).drains_node);
}

TEST_F(CpusetTest, RunsOnWhatACgroupAboveLeaves) {
  StepRequest request = request_for("0,2", "", 2);
  bind(node, request, {cpus("0,4"), cpus("1,5")});
  node.withheld = cpus("0,4");
  EXPECT_EQ(cpus_of_tasks(placement_for(node, request)), "1,5 1,5");
  EXPECT_THAT(refusal_of(node, request_for("0")).reason, HasSubstr("withholds CPUs 0,4"));
  EXPECT_TRUE(refusal_of(node, request_for("0")).drains_node);
}

TEST_F(CpusetTest, AUserWhoAsksForWithheldReservedCoresDrainsNothing) {
  node.withheld = cpus("0,4");
  node.config.reservation.threads = ThreadSet::parse("0-1");
  StepRequest request = request_for("0-3", "0");
  request.own_core_spec = true;
  EXPECT_FALSE(refusal_of(node, request).drains_node);
}

TEST(Cpuset, DealsMasksAfreshWhereSlurmdsTableIsWrong) {
  Node node = node_of(machine_of(Hwloc::of_synthetic("package:2 core:1 pu:2(indexes=0,4,1,5)").topology({})));
  node.slurmd_table = {Cpu{0}, Cpu{1}, Cpu{1}, Cpu{3}};
  StepRequest request = request_for("0-1", "", 2);
  bind(node, request, {cpus("0-1"), cpus("1,3")});
  EXPECT_EQ(cpus_of_tasks(placement_for(node, request)), "0,4 1,5");
  request.user_named_cpus = true;
  request.masks = {cpus("1"), cpus("3")};
  EXPECT_EQ(cpus_of_tasks(placement_for(node, request)), "1 0-1,4-5");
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

// The filter of a job on v1, which names every device.
std::vector<std::string> filter(const std::vector<unsigned>& minors,
                                const std::vector<unsigned>& minors_at_start, const Grants& grants) {
  Node node = node_of(machine_of(synthetic(1, 1, 1)));
  node.cgroup_v1 = true;
  for (std::size_t at = 0; at < minors.size(); ++at) {
    node.devices.push_back(gpu(minors[at], {}));
    node.ids_at_start.push_back({false, 195, minors_at_start[at]});
  }
  std::vector<std::string> texts;
  for (const FilterEntry& entry : job_fence(node, grants).filter) {
    texts.push_back(formatted("{}{}", entry.allowed ? '+' : '-', entry.id.minor));
  }
  return texts;
}

TEST(DeviceFilter, FollowsTheNumbersThatFilesHaveNow) {
  EXPECT_THAT(filter({0, 1}, {0, 1}, {true, false}), ElementsAre("+0", "-1"));
  EXPECT_THAT(filter({0, 7}, {0, 1}, {true, false}), ElementsAre("+0", "-7", "-1"));
  EXPECT_THAT(filter({1, 0}, {0, 1}, {true, false}), ElementsAre("+1", "-0"));
  EXPECT_THAT(filter({0, 0}, {0, 0}, {false, true}), ElementsAre("+0"));
}

TEST(DeviceFilter, NeverGrantsWhatTheLevelAboveLacks) {
  const Node node =
      node_of(machine_of(synthetic(1, 1, 1)), fenced_node(), {gpu(0, {}), gpu(1, {}), gpu(2, {})});
  StepRequest request = request_for("0");
  bind_devices(node, request, {{0, 1, 2}});
  request.job_grants = {true, true, false};
  request.step_grants = {true, false, true};
  const Fence fence = fence_for(node, request);
  EXPECT_EQ(fence.devices.step.grants, (Grants{true, false, false}));
  EXPECT_EQ(fence.tasks[0].grants, (Grants{true, false, false}));
}

}  // namespace
}  // namespace pinfold
