#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "plugin/task/proof.h"
#include "plugin/task/verdict.h"
#include "spool/survey.h"
#include "support.h"
#include "system/membership.h"

namespace pinfold {
namespace {

using testing::HasSubstr;

TEST(Survey, ComesBackWholeOrNotAtAll) {
  const Survey survey{synthetic(2, 40, 2, true), {gpu(3, cpus("0-158:2"), "0-39")}, 64};
  const std::string bytes = encode(survey, "n1");
  const Survey decoded = decode(bytes, "n1").value_or(Survey{});
  EXPECT_EQ(decoded.topology.cpus, survey.topology.cpus);
  EXPECT_EQ(decoded.devices.at(0).location.cpus, cpus("0-158:2"));
  EXPECT_EQ(encode(decoded, "n1"), bytes);

  EXPECT_FALSE(decode(bytes, "n2"));
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string damaged = bytes;
    ++damaged[at];
    ASSERT_FALSE(decode(damaged, "n1")) << at;
    ASSERT_FALSE(decode(bytes.substr(0, at), "n1")) << at;
  }
}

TEST(Membership, ReadsBothVersionsAndWholeNames) {
  const Membership v1(
      "4:cpu,cpuset:/slurm/uid_1/job_2/step_10\n3:memory:/\n1:name=systemd:/x\n0::/system.slice\n");
  EXPECT_TRUE(v1.v1());
  EXPECT_TRUE(v1.inside(PINFOLD_CPUSET, "/slurm/uid_1/job_2/step_10"));
  EXPECT_FALSE(v1.inside(PINFOLD_CPUSET, "/slurm/uid_1/job_2/step_1"));
  EXPECT_FALSE(v1.inside(PINFOLD_MEMORY, "/slurm"));
  const Membership v2("1:net_cls:/\n0::/scope/job_2/step_0/user/task_0\n");
  EXPECT_FALSE(v2.v1());
  EXPECT_TRUE(v2.inside(PINFOLD_DEVICES, "/scope/job_2/step_0/user"));
}

TEST(Verdict, LetsNoTaskStartUntilAllAreFenced) {
  Verdict verdict(2, 2);
  EXPECT_FALSE(verdict.approved());
  const Node node = node_of(machine_of(synthetic(1, 2, 1)), fenced_node(), {gpu(0, {}), gpu(1, {})});
  StepRequest request = request_for("0-1", "", 2);
  bind_devices(node, request, {{0}, {1}});
  verdict.approve(plan_for(node, request));
  EXPECT_TRUE(verdict.approved());
  EXPECT_TRUE(std::ranges::equal(verdict.grants(1), std::array{false, true}));
  verdict.refuse(std::string(9999, 'x'));
  verdict.refuse("later");
  EXPECT_FALSE(verdict.approved());
  EXPECT_EQ(verdict.reason(), std::string(1999, 'x'));
}

TEST(Proof, FailsOnlyWhereTheFenceIsSeenNotToHold) {
  EXPECT_NO_THROW(prove_cpus(to_kernel_mask(online_cpus())));
  EXPECT_THAT(error_of([] { prove_cpus(to_kernel_mask(cpus("8191"))); }), HasSubstr("does not hold"));

  const GresDevice null{"/dev/null", {false, 1, 3}};
  EXPECT_THAT(error_of([&] { prove_devices(std::vector{null}, std::array{false}); }),
              HasSubstr("can open /dev/null"));
  EXPECT_FALSE(prove_devices(std::vector{null, null}, std::array{false, true}));
  EXPECT_THAT(
      prove_devices(std::vector<GresDevice>{{"/dev/null", {false, 195, 0}}}, std::array{false}).value_or(""),
      HasSubstr("another file"));
  EXPECT_THAT(prove_devices(std::vector<GresDevice>{{"/dev/no-such-gpu"}}, std::array{false}).value_or(""),
              HasSubstr("unproved"));
}

}  // namespace
}  // namespace pinfold
