// Reading a large config once, and looking its nodes up.
#include "command/slurmconf/cluster.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace pinfold {
namespace {

TEST(HostList, CountsAndNamesAsSlurmDoes) {
  std::size_t total = 1;
  EXPECT_THAT(
      expand_hosts("r[1-2]n[09-10]-ib,login,,x[8-10,3]", total),
      testing::ElementsAre("r1n09-ib", "r1n10-ib", "r2n09-ib", "r2n10-ib", "login", "x8", "x9", "x10", "x3"));
  EXPECT_EQ(total, 10);
}

// libslurm does the compressing, so this compares our reader with Slurm's writer.
TEST(HostList, ReadsWhatSlurmWrites) {
  const std::vector<std::string> names{"n098", "n099", "n100", "n7",       "n8",
                                       "n9",   "n10",  "a",    "10.0.0.1", "10.0.0.2"};
  const std::string list = compress_hosts(names);
  EXPECT_THAT(list, testing::HasSubstr("["));
  EXPECT_EQ(expand_hosts(list), names);
}

TEST(Cluster, EachOfTenThousandNodesHasItsOwnLines) {
  constexpr unsigned kNodes = 10000;
  std::string slurm_conf = "GresTypes=gpu\nNodeName=DEFAULT Sockets=2\n";
  std::string gres_conf;
  for (unsigned node = 0; node < kNodes; ++node) {
    slurm_conf += formatted("NodeName=n{} CoresPerSocket={} Gres=gpu:1\n", node, 1 + node % 20);
    gres_conf += formatted("NodeName=n{} Name=gpu File=/dev/gpu{}\n", node, node % 7);
  }
  ConfigFiles files(ConfigFiles::Contents{{"slurm.conf", slurm_conf}, {"gres.conf", gres_conf}});
  const auto cluster = Cluster::read(files, "slurm.conf", {});
  ASSERT_EQ(cluster->node_names().size(), kNodes);
  for (unsigned node = 0; node < kNodes; node += 37) {
    const ConfiguredNode configured = cluster->configured({formatted("n{}", node)});
    EXPECT_EQ(configured.config.geometry.cores(), 2 * (1 + node % 20));
    ASSERT_EQ(configured.gres.size(), 1);
    EXPECT_THAT(configured.gres[0].files, testing::ElementsAre(formatted("/dev/gpu{}", node % 7)));
  }
}

}  // namespace
}  // namespace pinfold
