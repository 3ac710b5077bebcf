// Which NICs tasks are given, and in which variables.
#include "place/nics.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support.h"

namespace pinfold {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// One socket. GPU n is under PCI bridge n.
class Nics : public testing::Test {
 protected:
  void add_gpu() {
    const auto number = static_cast<unsigned>(devices.size());
    devices.push_back(gpu(number, cpus("0-3")));
    topology.pci_functions.push_back({devices.back().location.pci, cpus("0-3"), {number}});
  }
  void add_nic(const char* name, Fabric fabric, unsigned bridge, float speed = 31.5F, unsigned port = 1) {
    topology.nics.push_back({{name, cpus("0-3"), {bridge}}, "", fabric, name, port, speed});
  }
  Node node() const {
    Node made = node_of(machine_of(topology), fenced_node(), devices);
    made.settings = settings;
    return made;
  }
  // Each task's variables, with a bar between tasks.
  std::string variables(const char* options, unsigned tasks, Grants grants = {}) const {
    StepRequest request = request_for("0-3", "", tasks);
    request.asked_options = options;
    grants.resize(devices.size(), true);
    request.job_grants = request.step_grants = grants;
    std::vector<std::string> texts;
    for (const TaskPlacement& task : placement_for(node(), request).tasks) {
      std::string& text = texts.emplace_back();
      for (const Variable& each : task.variables) {
        if (!each.name.starts_with("OMP")) text += formatted("{}={} ", each.name, each.value);
      }
    }
    return join(texts, "| ");
  }

  Topology topology = synthetic(1, 4, 1);
  std::vector<GresDevice> devices;
  pinfold_settings settings{};
};

TEST_F(Nics, LeaveOutManagementPortsAndSlowCards) {
  add_nic("plain", Fabric::none, 9);
  add_nic("management", Fabric::roce, 9, 1);
  add_nic("nvswitch", Fabric::infiniband, 9, 1.97F);
  EXPECT_THAT(fast_nics(node(), topology.nics), IsEmpty());
  add_nic("fast", Fabric::roce, 9);
  add_nic("slow", Fabric::roce, 9, 7.88F);
  EXPECT_THAT(fast_nics(node(), topology.nics), ElementsAre(3));
  add_nic("infiniband", Fabric::infiniband, 9, 15.75F);
  EXPECT_THAT(fast_nics(node(), topology.nics), ElementsAre(5));
}

TEST_F(Nics, AreOfTheFabricBesideTheGpusEvenWhileItIsDown) {
  add_gpu();
  add_nic("storage", Fabric::infiniband, 9);
  add_nic("compute", Fabric::roce, 0);
  EXPECT_THAT(fast_nics(node(), topology.nics), ElementsAre(1));
  topology.nics[1].active_port = 0;
  EXPECT_THAT(fast_nics(node(), topology.nics), IsEmpty());
}

TEST_F(Nics, AreThoseThatTheSiteLists) {
  add_gpu();
  add_nic("storage", Fabric::infiniband, 0);
  add_nic("mlx5_0", Fabric::infiniband, 0);
  EXPECT_EQ(variables("all", 1), "UCX_NET_DEVICES=storage:1,mlx5_0:1 ");
  ASSERT_TRUE(pinfold_read_setting("nics=mlx5_0,mlx5_1", &settings));
  EXPECT_EQ(variables("all", 1), "UCX_NET_DEVICES=mlx5_0:1 ");
}

TEST_F(Nics, OnEthernetAreNamedByAllOnlyIfTheyWereMeantForTheGpus) {
  add_gpu();
  add_nic("card", Fabric::roce, 0);
  EXPECT_EQ(variables("all", 1), "UCX_NET_DEVICES=card:1 ");
  topology.nics[0].gigabytes_a_second = 15.75F;
  EXPECT_EQ(variables("all", 1), "");
  topology.nics.clear();
  add_nic("card", Fabric::roce, 9);
  EXPECT_EQ(variables("all", 1), "");
  EXPECT_THAT(variables("nic", 1), testing::StartsWith("UCX_NET_DEVICES=card:1 "));
  ASSERT_TRUE(pinfold_read_setting("nics=card", &settings));
  EXPECT_EQ(variables("all", 1), "UCX_NET_DEVICES=card:1 ");
}

TEST_F(Nics, ReachLibfabricOnlyByNameAndATaskGetsItsWholeShare) {
  add_gpu();
  for (const char* name : {"a", "b", "c", "d"}) add_nic(name, Fabric::efa, 0);
  EXPECT_EQ(variables("nic", 1), "FI_EFA_IFACE=a,b,c,d ");
  EXPECT_EQ(variables("nic", 2), "FI_EFA_IFACE=a,b | FI_EFA_IFACE=c,d ");
  EXPECT_EQ(variables("all", 2), "| ");
  for (Nic& nic : topology.nics) nic.fabric = Fabric::slingshot;
  EXPECT_EQ(variables("all", 2), "| ");
}

TEST_F(Nics, AreNotNamedByAPrefixOfAnother) {
  add_nic("mlx5_1", Fabric::infiniband, 0);
  add_nic("mlx5_10", Fabric::infiniband, 1);
  EXPECT_EQ(variables("nic", 2),
            "UCX_NET_DEVICES=mlx5_1:1 | UCX_NET_DEVICES=mlx5_10:1 FI_VERBS_DEVICE_NAME=mlx5_10 ");
}

TEST_F(Nics, TakeTurnsUnlessOneIsOnTheGpusSwitchOrAnotherJobs) {
  add_nic("a", Fabric::slingshot, 9);
  add_nic("b", Fabric::slingshot, 0);
  const std::string a = "FI_CXI_DEVICE_NAME=a ";
  const std::string b = "FI_CXI_DEVICE_NAME=b ";
  EXPECT_EQ(variables("nic", 3), a + "| " + b + "| " + a);
  add_gpu();
  EXPECT_EQ(variables("nic", 2), b + "| " + b);
  devices.push_back({"/dev/cxi1", {}, "nic", 1, {}, {"b", cpus("0-3")}});
  EXPECT_EQ(variables("nic", 2, {true, false}), a + "| " + a);
}

TEST_F(Nics, OfTheOtherSocketStayOpenToALoneTaskWithoutGpus) {
  topology = synthetic(2, 4, 1);
  add_nic("near", Fabric::infiniband, 0);
  add_nic("far", Fabric::infiniband, 1);
  topology.nics[1].pci.cpus = cpus("4-7");
  EXPECT_EQ(variables("all", 1), "");
  EXPECT_THAT(variables("nic", 1), testing::StartsWith("UCX_NET_DEVICES=near:1 "));
}

}  // namespace
}  // namespace pinfold
