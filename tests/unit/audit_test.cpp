#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "command/audit/audit.h"
#include "support.h"

namespace pinfold {
namespace {

using testing::ElementsAre;

TEST(Allocation, ReadsThisNodesLine) {
  const auto allocation = parse_allocation(
                              "JobId=1 JobName=x\n     Nodes=n[1-2] CPU_IDs=2-3,6-7 Mem=90 "
                              "GRES=gpu:a100:2(IDX:0,3),nic:1(IDX:1)\n     Nodes=n3 CPU_IDs=0 Mem=1 GRES=\n",
                              "n2", 2)
                              .value_or(Allocation{});
  EXPECT_EQ(allocation.cores.list(), "1,3");
  EXPECT_EQ(allocation.memory_mib, 90);
  EXPECT_EQ(allocation.gres.at("gpu").list(), "0,3");
  EXPECT_EQ(allocation.gres.at("nic").list(), "1");
  EXPECT_EQ(parse_allocation(" Nodes=n1 CPU_IDs=0 Mem=1 GRES=shard:2(0/4,2/4)", "n1", 1)
                .value_or(Allocation{})
                .gres.at("gpu")
                .list(),
            "1");
}

TEST(Allocation, AJobNameCannotWidenIt) {
  EXPECT_FALSE(parse_allocation(
      "JobName=x\n Nodes=n1 CPU_IDs=0-7 Mem=800 GRES=\n Nodes=n1 CPU_IDs=0 Mem=1 GRES=\n", "n1", 1));
  EXPECT_FALSE(parse_allocation("JobName=x\n Nodes=n[0-4000000000] CPU_IDs=0\n", "n1", 1));
}

class AuditTest : public testing::Test {
 protected:
  AuditTest() {
    add_job(1, "0", "0,4", {true, false});
    add_job(2, "2", "1,5", {false, true});
  }

  void add_job(std::uint32_t id, const char* core, const char* own_cpus, const Grants& grants) {
    const RunningProcess task{100, 0, cpus(own_cpus), {cpus(own_cpus), 40U << 20U, grants}};
    audit.jobs.push_back({{id, "job", {{"0", "step", true, {task}}}}, Allocation{cores(core), 40}, grants});
  }

  RunningStep& step() { return audit.jobs[0].running.steps[0]; }
  Enforced& fence() { return step().processes[0].fence; }

  std::vector<std::string> codes() const {
    std::vector<std::string> found;
    std::ranges::transform(judge(audit), std::back_inserter(found), &Finding::code);
    return found;
  }

  Audit audit{fenced_node(),
              machine_of(synthetic(2, 2, 2, true)),
              {gpu(0, cpus("0,2,4,6")), gpu(1, cpus("1,3,5,7"))},
              {}};
};

TEST_F(AuditTest, FindsNothingInRightOrUnknownFences) {
  EXPECT_TRUE(codes().empty());
  fence() = {};
  EXPECT_TRUE(codes().empty());
}

TEST_F(AuditTest, FindsEachWiderFence) {
  fence() = {cpus("0,2,4"), kNoLimit, Grants{true, true}};
  EXPECT_THAT(codes(), ElementsAre("cpus-wider", "memory-wider", "devices-wider"));
}

TEST_F(AuditTest, FindsSharedCoresUnlessSlurmMeantThem) {
  add_job(3, "4", "0,4", {false, false});  // a stale controller's core, folded back
  EXPECT_THAT(codes(), ElementsAre("shared-cores", "cpus-wider", "shared-cores"));
  audit.jobs[2].allocation = Allocation{cores("0"), 40};
  EXPECT_TRUE(codes().empty());
}

TEST_F(AuditTest, FindsRemoteTasksButNotBatchScripts) {
  audit.jobs[0].granted = fence().devices = Grants{false, true};
  EXPECT_THAT(codes(), ElementsAre("remote-task"));
  step().name = "batch";
  EXPECT_TRUE(codes().empty());
}

TEST_F(AuditTest, FindsWhatOutlivedItsStep) {
  step().has_stepd = false;
  EXPECT_THAT(codes(), ElementsAre("leftover-processes"));
  step().processes.clear();
  EXPECT_THAT(codes(), ElementsAre("leftover-cgroup"));
}

}  // namespace
}  // namespace pinfold
