#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support.h"

namespace pinfold {
namespace {

// A machine's /sys and /proc, laid out as the drivers document them.
class DeviceTreeTest : public testing::Test {
 protected:
  std::string add_function(const std::string& parent, const std::string& address, int node,
                           unsigned pci_class = 0x030200, unsigned vendor = 0x10de, unsigned model = 0x2330) {
    std::string path = parent + "/" + address;
    tree.link("/sys/bus/pci/devices/" + address, path);
    tree.file(path + "/numa_node", formatted("{}\n", node));
    tree.file(path + "/local_cpulist", node < 0 ? "0-7\n" : node == 0 ? "0-3\n" : "4-7\n");
    tree.file(path + "/class", formatted("{:#08x}\n", pci_class));
    tree.file(path + "/vendor", formatted("{:#06x}\n", vendor));
    tree.file(path + "/device", formatted("{:#06x}\n", model));
    return path;
  }

  void add_nvidia(const std::string& address, int node, unsigned minor) {
    add_function(bus, address, node);
    tree.file(
        "/proc/driver/nvidia/gpus/" + address + "/information",
        formatted("Model: \t\t NVIDIA H100\nBus Location: \t {}\nDevice Minor: \t {}\n", address, minor));
  }

  std::string place(const std::string& path, unsigned major, unsigned minor) const {
    const Location found = DeviceTree(tree.root()).locate(path, {false, major, minor});
    return found.pci + " " + found.cpus.list();
  }

  ScratchTree tree;
  const std::string bus = "/sys/devices/pci0000:00";
};

TEST_F(DeviceTreeTest, FindsNvidiaFilesByTheirMinorNumber) {
  add_nvidia("0000:18:00.0", 0, 1);
  add_nvidia("0000:98:00.0", 1, 0);
  EXPECT_EQ(place("/dev/nvidia0", 195, 0), "0000:98:00.0 4-7");
  EXPECT_EQ(place("/dev/nvidia1", 195, 1), "0000:18:00.0 0-3");
  EXPECT_EQ(place("/dev/nvidiactl", 195, 255), " ");
}

TEST_F(DeviceTreeTest, FindsTheGpuOfAMigCapability) {
  add_nvidia("0000:98:00.0", 1, 1);
  tree.file("/proc/driver/nvidia-caps/mig-minors",
            "config 1\ngpu0/gi1/access 12\ngpu1/gi1/access 147\ngpu1/gi1/ci0/access 148\n");
  EXPECT_EQ(place("/dev/nvidia-caps/nvidia-cap148", 236, 148), "0000:98:00.0 4-7");
  EXPECT_EQ(place("/dev/nvidia-caps/nvidia-cap1", 236, 1), " ");
}

TEST_F(DeviceTreeTest, FindsRenderNodesAndNicsThroughSysDev) {
  tree.link("/sys/dev/char/226:128",
            add_function(bus, "0000:c1:00.0", 1, 0x038000, 0x1002) + "/drm/renderD128");
  tree.link("/sys/dev/char/231:192",
            add_function(bus, "0000:21:00.0", 0, 0x020700, 0x15b3) + "/infiniband_verbs/uverbs0");
  tree.link("/sys/dev/char/4:1", "/sys/devices/virtual/tty/tty1");
  EXPECT_EQ(place("/dev/dri/renderD128", 226, 128), "0000:c1:00.0 4-7");
  EXPECT_EQ(place("/dev/infiniband/uverbs0", 231, 192), "0000:21:00.0 0-3");
  EXPECT_EQ(place("/dev/tty1", 4, 1), " ");
}

TEST_F(DeviceTreeTest, WithoutANumaNodeTakesTheBridgesOrNone) {
  tree.link(
      "/sys/dev/char/226:128",
      add_function(add_function(bus, "0000:c0:01.1", 1, 0x060400), "0000:c1:00.0", -1) + "/drm/renderD128");
  add_nvidia("0000:18:00.0", -1, 0);
  EXPECT_EQ(place("/dev/dri/renderD128", 226, 128), "0000:c1:00.0 4-7");
  EXPECT_EQ(place("/dev/nvidia0", 195, 0), "0000:18:00.0 ");
}

TEST_F(DeviceTreeTest, ListsGpusAndNoManagementChips) {
  add_nvidia("0000:18:00.0", 0, 3);
  tree.file(add_function(bus, "0000:c1:00.0", 1, 0x120000, 0x1002) + "/drm/renderD129/dev", "226:129\n");
  add_function(bus, "0000:02:00.0", 0, 0x030000, 0x1a03);          // ASPEED
  add_function(bus, "0000:03:00.0", 0, 0x030000, 0x102b);          // Matrox
  add_function(bus, "0000:04:00.0", 0, 0x030000, 0x1002, 0x515e);  // ES1000
  add_function(bus, "0000:05:00.0", 0, 0x068000);                  // NVSwitch
  tree.link(add_function(bus, "0000:06:00.0", 0) + "/driver", "/sys/bus/pci/drivers/vfio-pci");
  std::vector<std::string> files;
  for (const Gpu& found : DeviceTree(tree.root()).gpus()) files.push_back(found.file);
  EXPECT_THAT(files, testing::ElementsAre("/dev/nvidia3", "/dev/dri/renderD129"));
}

std::string matched(const std::vector<unsigned>& indexes, const std::vector<GresRecord>& records) {
  std::vector<GresDevice> devices(indexes.size());
  for (std::size_t at = 0; at < devices.size(); ++at) devices[at].index = indexes[at];
  const auto missing = match_records(devices, records);
  std::string text;
  for (const GresDevice& device : devices) text += formatted("{}{} ", device.name, device.record);
  return text + (missing ? std::to_string(*missing) : "unmatched");
}

TEST(MatchRecords, GivesEachFileItsLine) {
  EXPECT_EQ(matched({0, 1, 2, 0}, {{"gpu", {}, 2}, {"gpu", {}, 1}, {"nic", {}, 1}}), "gpu0 gpu0 gpu1 nic2 0");
  EXPECT_EQ(matched({0, 0, 0, 1, 1}, {{"gpu", {}, 1, true}, {"gpu", {}, 1, true}}),
            "gpu0 gpu0 gpu0 gpu1 gpu1 0");
  EXPECT_EQ(matched({0, 0, 0}, {{"gpu", {}, 1, true}, {"nic", {}, 1}}), "gpu0 gpu0 nic1 0");
  EXPECT_EQ(matched({0, 0}, {{"gpu", {}, 3}, {"nic", {}, 1}}), "gpu0 nic1 2");
  EXPECT_EQ(matched({0, 0, 1}, {{"gpu", {}, 1}, {"gpu", {}, 1}, {"gpu", {}, 1}}), "0 0 0 unmatched");
}

}  // namespace
}  // namespace pinfold
