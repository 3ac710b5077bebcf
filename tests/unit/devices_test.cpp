#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "command/target/device_list.h"
#include "spool/slurmd_state.h"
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

  std::string location(const std::string& path, unsigned major, unsigned minor) const {
    const Location found = DeviceTree(tree.root()).locate(path, {false, major, minor});
    return found.pci + " " + found.cpus.list();
  }

  ScratchTree tree;
  const std::string bus = "/sys/devices/pci0000:00";
};

TEST_F(DeviceTreeTest, FindsNvidiaFilesByTheirMinorNumber) {
  add_nvidia("0000:18:00.0", 0, 1);
  add_nvidia("0000:98:00.0", 1, 0);
  EXPECT_EQ(location("/dev/nvidia0", 195, 0), "0000:98:00.0 4-7");
  EXPECT_EQ(location("/dev/nvidia1", 195, 1), "0000:18:00.0 0-3");
  EXPECT_EQ(location("/dev/nvidiactl", 195, 255), " ");
}

TEST_F(DeviceTreeTest, FindsTheGpuOfAMigCapability) {
  add_nvidia("0000:98:00.0", 1, 1);
  tree.file("/proc/driver/nvidia-caps/mig-minors",
            "config 1\ngpu0/gi1/access 12\ngpu1/gi1/access 147\ngpu1/gi1/ci0/access 148\n");
  EXPECT_EQ(location("/dev/nvidia-caps/nvidia-cap148", 236, 148), "0000:98:00.0 4-7");
  EXPECT_EQ(location("/dev/nvidia-caps/nvidia-cap1", 236, 1), " ");
}

TEST_F(DeviceTreeTest, FindsRenderNodesAndNicsThroughSysDev) {
  tree.link("/sys/dev/char/226:128",
            add_function(bus, "0000:c1:00.0", 1, 0x038000, 0x1002) + "/drm/renderD128");
  tree.link("/sys/dev/char/231:192",
            add_function(bus, "0000:21:00.0", 0, 0x020700, 0x15b3) + "/infiniband_verbs/uverbs0");
  tree.link("/sys/dev/char/4:1", "/sys/devices/virtual/tty/tty1");
  EXPECT_EQ(location("/dev/dri/renderD128", 226, 128), "0000:c1:00.0 4-7");
  EXPECT_EQ(location("/dev/infiniband/uverbs0", 231, 192), "0000:21:00.0 0-3");
  EXPECT_EQ(location("/dev/tty1", 4, 1), " ");
}

TEST_F(DeviceTreeTest, WithoutANumaNodeTakesTheBridgesOrNone) {
  tree.link(
      "/sys/dev/char/226:128",
      add_function(add_function(bus, "0000:c0:01.1", 1, 0x060400), "0000:c1:00.0", -1) + "/drm/renderD128");
  add_nvidia("0000:18:00.0", -1, 0);
  EXPECT_EQ(location("/dev/dri/renderD128", 226, 128), "0000:c1:00.0 4-7");
  EXPECT_EQ(location("/dev/nvidia0", 195, 0), "0000:18:00.0 ");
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
  for (const PciGpu& found : DeviceTree(tree.root()).gpus()) files.push_back(found.file);
  EXPECT_THAT(files, testing::ElementsAre("/dev/nvidia3", "/dev/dri/renderD129"));
}

// An MI300 in CPX mode, with two of its eight partitions, and a render node of a partition that is not in
// use.
class PartitionTest : public DeviceTreeTest {
 protected:
  PartitionTest() {
    tree.link("/sys/dev/char/226:128",
              add_function(bus, "0002:c1:00.0", 1, 0x120000, 0x1002) + "/drm/renderD128");
    for (const unsigned at : {1U, 2U}) {
      const std::string directory = formatted("/sys/devices/platform/amdgpu_xcp_{}/drm", at - 1);
      tree.link(formatted("/sys/dev/char/226:{}", at), formatted("{}/card{}", directory, at));
      tree.link(formatted("/sys/dev/char/226:{}", 128 + at), formatted("{}/renderD{}", directory, 128 + at));
    }
    const std::string nodes = "/sys/class/kfd/kfd/topology/nodes";
    tree.file(nodes + "/0/properties", "cpu_cores_count 8\nlocation_id 0\ndomain 0\ndrm_render_minor 0\n");
    tree.file(nodes + "/1/properties", "location_id 49408\ndomain 2\ndrm_render_minor 128\n");
    tree.file(nodes + "/2/properties", "location_id 49409\ndomain 2\ndrm_render_minor 129\n");
  }
};

TEST_F(PartitionTest, BelongToTheirGpuWhileInUse) {
  EXPECT_EQ(location("/dev/dri/renderD129", 226, 129), "0002:c1:00.0 4-7");
  EXPECT_EQ(location("/dev/dri/card1", 226, 1), "0002:c1:00.0 4-7");
  EXPECT_EQ(location("/dev/dri/renderD130", 226, 130), " ");
  EXPECT_THAT(DeviceTree(tree.root()).gpus().at(0).compute_files(),
              testing::ElementsAre("/dev/dri/renderD128", "/dev/dri/renderD129"));
}

class DetectionTest : public DeviceTreeTest {
 protected:
  DetectionTest() {
    replace_system_root(tree.root());
    add_nvidia("0000:18:00.0", 0, 1);
    add_nvidia("0000:98:00.0", 1, 0);
    tree.file("/spool/n1/placeholder", "");
  }
  ~DetectionTest() override { replace_system_root(""); }

  std::string detected(const char* plugin) const {
    const DetectedGpus found = detect_gpus(plugin, spool);
    std::string text =
        formatted("{} {}", found.from_slurmd ? "slurmd" : "driver", found.present.value_or(99));
    for (const GresDevice& device : found.devices) {
      text += formatted(" {}:{}", device.index, device.path.substr(device.path.rfind('/') + 1));
    }
    return text;
  }

  const Spool spool{tree.root() + "/spool/n1", "n1"};
  const std::string list = spool.path("devices");
};

TEST_F(DetectionTest, CountsMigInstancesOnlyForThePluginThatKnowsThem) {
  const std::string instances = "/proc/driver/nvidia/capabilities/gpu0/mig";
  tree.file(instances + "/gi1/access", "DeviceFileMinor: 12\nDeviceFileMode: 292\n");
  tree.file(instances + "/gi1/ci0/access", "DeviceFileMinor: 13\n");
  tree.file(instances + "/gi1/ci1/access", "DeviceFileMinor: 14\n");
  EXPECT_EQ(detected("nvml"), "driver 3 0:nvidia1 1:nvidia0 1:nvidia-cap12 1:nvidia-cap13 2:nvidia-cap14");
  EXPECT_EQ(detected("nvidia"), "driver 2 0:nvidia1 1:nvidia0");
  EXPECT_EQ(detected("rsmi"), "driver 0");
  EXPECT_EQ(detected("oneapi"), "driver 99");
}

TEST_F(DetectionTest, TakesSlurmdsListOnlyWhileItIsKept) {
  std::vector<GresDevice> devices{gpu(0, cpus("4-7"), "2-3"), gpu(5, {}), gpu(6, {})};
  devices[1].index = 1;
  devices[1].path = "/dev/odd path=name";
  devices[2].name = "nic";
  {
    SlurmdStateKeeper keeper;
    keeper.keep(spool, {.devices = devices});
    EXPECT_EQ(detected("nvml"), "slurmd 2 0:nvidia0 1:odd path=name");
    const GresDevice first = read_slurmd_state(spool).value().devices.at(0);
    EXPECT_EQ(formatted("{} {} {} {}", first.id.text(), first.cores.list(), first.location.pci,
                        first.location.cpus.list()),
              "c 195:0 2-3 0000:00:00.0 4-7");
    std::filesystem::remove(list);
    keeper.keep(spool, {.devices = devices});
    EXPECT_EQ(std::filesystem::status(list).permissions(), std::filesystem::perms{0644});
    EXPECT_TRUE(read_slurmd_state(spool));
  }
  EXPECT_EQ(detected("nvml"), "driver 2 0:nvidia1 1:nvidia0");
}

TEST_F(DetectionTest, ReadsTheListOfALaterReleaseButNoDamagedOne) {
  SlurmdStateKeeper keeper;
  keeper.keep(spool, {});
  const auto overwritten = [&](std::string_view text) {
    File(list, O_WRONLY | O_TRUNC).write_all(text);
    return read_slurmd_state(spool);
  };
  const std::string line = "device new=1 name=gpu index=3 record=0 type=c major=1 minor=2 path=/dev/x\n";
  EXPECT_EQ(overwritten("pinfold-devices 1\nnews a=b\n" + line).value().devices.at(0).index, 3);
  EXPECT_FALSE(overwritten("pinfold-devices 2\n" + line));
  EXPECT_FALSE(overwritten("pinfold-devices 1\ndevice name=gpu path=/dev/x\n"));
  EXPECT_FALSE(overwritten("pinfold-devices 1\ndevice name=gpu\n"));
}

TEST(DeviceRanges, TakeNeighboursTogether) {
  std::vector<GresDevice> devices;
  for (const char* path : {"/dev/nvidia2", "/dev/caps/cap12", "/dev/nvidia0", "/dev/nvidia1", "/dev/nvidia5",
                           "/dev/kfd", "/dev/acc01", "/dev/acc02", "/dev/big70000"}) {
    devices.push_back({path});
  }
  Grants grants(devices.size(), true);
  EXPECT_EQ(list_device_ranges(devices, grants),
            "/dev/nvidia[0-2,5],/dev/caps/cap12,/dev/kfd,/dev/acc01,/dev/acc02,/dev/big70000");
  grants.flip();
  EXPECT_EQ(list_device_ranges(devices, grants), "none");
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
