#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "plugin/task/approval.h"
#include "plugin/task/proof.h"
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

TEST(Membership, CountsFromTheCgroupThatIsMounted) {
  const ScratchTree tree;
  const auto group = [&](const char* mounts, const char* groups) {
    tree.file("/proc/self/mountinfo", mounts);
    replace_system_root(tree.root());
    const Membership membership(groups, read_mount_roots("/sys/fs/cgroup/"));
    replace_system_root("");
    return membership.group(PINFOLD_CPUSET) + " " + membership.group(PINFOLD_MEMORY);
  };
  EXPECT_EQ(group("9 1 0:2 / /sys/fs/cgroup rw - cgroup2 none rw", "0::/box/job_1"), "/box/job_1 /box/job_1");
  EXPECT_EQ(group("9 1 0:2 /box /sys/fs/cgroup rw - cgroup2 none rw", "0::/box/job_1"), "/job_1 /job_1");
  EXPECT_EQ(group("9 1 0:2 /box /sys/fs/cgroup rw - cgroup2 none rw", "0::/boxes"), "/boxes /boxes");
  EXPECT_EQ(group("9 1 0:2 /a /sys/fs/cgroup/cpu,cpuset rw - cgroup none rw,cpu,cpuset\n"
                  "8 1 0:3 /b /sys/fs/cgroup/memory rw - cgroup none rw,memory",
                  "2:cpu,cpuset:/a/slurm\n1:memory:/b/slurm"),
            "/slurm /slurm");
}

TEST(Approval, LetsNoTaskStartUntilAllAreFenced) {
  Approval approval(2, 2);
  EXPECT_FALSE(approval.approved());
  const Node node = node_of(machine_of(synthetic(1, 2, 1)), fenced_node(), {gpu(0, {}), gpu(1, {})});
  StepRequest request = request_for("0-1", "", 2);
  bind_devices(node, request, {{0}, {1}});
  approval.approve(fence_for(node, request).tasks);
  EXPECT_TRUE(approval.approved());
  EXPECT_TRUE(std::ranges::equal(approval.grants(1), std::array{false, true}));
  approval.refuse(std::string(9999, 'x'));
  approval.refuse("later");
  EXPECT_FALSE(approval.approved());
  EXPECT_EQ(approval.reason(), std::string(1999, 'x'));
}

TEST(Proof, FailsOnlyWhereTheFenceIsSeenNotToHold) {
  const KernelMask before = own_affinity();
  CpuSet one;
  one.add(*to_cpus(before).begin());
  set_own_affinity(to_kernel_mask(one));
  EXPECT_NO_THROW(prove_cpus(to_kernel_mask(online_cpus())));
  EXPECT_EQ(to_cpus(own_affinity()), one);
  // A binding to the step's CPUs is no fence.
  EXPECT_EQ(error_of([&] { prove_cpus(to_kernel_mask(one)); }).empty(), to_cpus(before) == one);
  set_own_affinity(before);
  EXPECT_THAT(error_of([] { prove_cpus(to_kernel_mask(cpus("8191"))); }), HasSubstr("does not hold"));

  const GresDevice null{"/dev/null", {false, 1, 3}};
  EXPECT_THAT(error_of([&] { prove_devices(std::vector{null}, std::array{false}); }),
              HasSubstr("can open /dev/null"));
  EXPECT_FALSE(prove_devices(std::vector{null, null}, std::array{false, true}));
  EXPECT_THAT(
      prove_devices(std::vector<GresDevice>{{"/dev/null", {false, 195, 0}}}, std::array{false}).value_or(""),
      HasSubstr("another file"));
  EXPECT_THAT(prove_devices(std::vector<GresDevice>{{"/dev/no-such-gpu"}}, std::array{false}).value_or(""),
              HasSubstr("could not be tested"));
}

}  // namespace
}  // namespace pinfold
