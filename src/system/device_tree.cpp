#include "system/device_tree.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.h"

namespace pinfold {
namespace {

constexpr unsigned kNvidiaMajor = 195;
constexpr const char* kNvidiaGpus = "/proc/driver/nvidia/gpus/";
constexpr const char* kNvidiaCapabilities = "/proc/driver/nvidia/capabilities/";
constexpr const char* kMigMinors = "/proc/driver/nvidia-caps/mig-minors";
constexpr const char* kAmdComputeNodes = "/sys/class/kfd/kfd/topology/nodes/";
constexpr const char* kPciDevices = "/sys/bus/pci/devices/";

// Empty where the path does not exist.
std::string resolved(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), std::free);
  return real ? real.get() : "";
}

bool is_pci_address(std::string_view name) {
  const auto parts = split(name, ":.");
  return parts.size() == 4 && to_number<unsigned>(parts[0], 16) && parts[1].size() == 2 &&
         parts[2].size() == 2 && parts[3].size() == 1;
}

unsigned hex_file(const std::string& path) {
  const std::string text = read_if_present(path).value_or("");
  return text.starts_with("0x") ? to_number<unsigned>(std::string_view(text).substr(2), 16).value_or(0) : 0;
}

// The number on the line that starts with `key`.
std::optional<unsigned> number_after(std::string_view text, std::string_view key) {
  return to_number<unsigned>(value_after(text, key).value_or(""));
}

// Empty if the file is missing, or if the driver refuses: amdgpu hides a GPU from a process that is fenced
// off from it.
std::string driver_file(const std::string& path) { return read_if_possible(path).value_or(""); }

}  // namespace

std::optional<DeviceId> device_id(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !(S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))) {
    return std::nullopt;
  }
  return DeviceId{S_ISBLK(status.st_mode), major(status.st_rdev), minor(status.st_rdev)};
}

// Firmware often names a NUMA node for a bridge and none for the devices behind it.
Location DeviceTree::location_at(const std::string& sysfs_path) const {
  Location location;
  for (std::string path = resolved(root_ + sysfs_path); !path.empty(); path = parent_of(path)) {
    if (!is_pci_address(file_name_of(path))) continue;
    if (location.pci.empty()) location.pci = file_name_of(path);
    if (read_if_present(path + "/numa_node").value_or("-1") == "-1") continue;
    location.cpus = CpuSet::parse(read_if_present(path + "/local_cpulist").value_or(""));
    break;
  }
  return location;
}

// NVIDIA's files have no entry in /sys/dev/char.
std::optional<unsigned> DeviceTree::nvidia_minor(const std::string& address) const {
  return number_after(driver_file(root_ + kNvidiaGpus + address + "/information"), "Device Minor:");
}

Location DeviceTree::nvidia_gpu(unsigned minor) const {
  for (const std::string& address : list_directory(root_ + kNvidiaGpus)) {
    if (nvidia_minor(address) == minor) return location_at(kPciDevices + address);
  }
  return {};
}

std::string DeviceTree::file_of(const std::string& address) const {
  if (const auto minor = nvidia_minor(address)) return formatted("/dev/nvidia{}", *minor);
  for (const std::string& name : list_directory(root_ + kPciDevices + address + "/drm")) {
    if (name.starts_with("renderD")) return "/dev/dri/" + name;
  }
  return "";
}

// The lines read "gpu1/gi2/access 156", where 1 is the GPU's own minor number.
std::optional<unsigned> DeviceTree::gpu_of_mig_capability(unsigned minor) const {
  const std::string table = driver_file(root_ + kMigMinors);
  for (const std::string_view line : split(table, "\n")) {
    if (line.starts_with("gpu") && to_number<unsigned>(line.substr(line.rfind(' ') + 1)) == minor) {
      return to_number<unsigned>(line.substr(3, line.find('/') - 3));
    }
  }
  return std::nullopt;
}

// The driver has a directory for each instance that exists, such as gpu1/mig/gi2/ci0.
std::vector<std::vector<std::string>> DeviceTree::mig_instances(const PciGpu& gpu) const {
  const auto minor = nvidia_minor(gpu.location.pci);
  if (!minor) return {};
  const auto capability_file = [](const std::string& directory) {
    const auto file_minor = number_after(driver_file(directory + "/access"), "DeviceFileMinor:");
    return file_minor ? formatted("/dev/nvidia-caps/nvidia-cap{}", *file_minor) : "";
  };
  std::vector<std::vector<std::string>> instances;
  const std::string top = formatted("{}{}gpu{}/mig/", root_, kNvidiaCapabilities, *minor);
  for (const std::string& gpu_instance : list_directory(top)) {
    const std::string directory = top + gpu_instance;
    for (const std::string& compute_instance : list_directory(directory)) {
      const std::string own_file = capability_file(formatted("{}/{}", directory, compute_instance));
      if (!own_file.empty()) instances.push_back({capability_file(directory), own_file});
    }
  }
  return instances;
}

// amdgpu makes a render node for every partition that a GPU could have, and all but the first are off the PCI
// bus. Its list of compute nodes says which are in use, and whose they are.
std::vector<DeviceTree::AmdPartition> DeviceTree::amd_partitions() const {
  std::vector<AmdPartition> partitions;
  for (const std::string& node : list_directory(root_ + kAmdComputeNodes)) {
    const std::string properties = driver_file(root_ + kAmdComputeNodes + node + "/properties");
    const unsigned minor = number_after(properties, "drm_render_minor ").value_or(0);
    if (minor == 0) continue;  // a CPU
    const unsigned domain = number_after(properties, "domain ").value_or(0);
    // Bus, device and function, but with the partition's number in place of the function.
    const unsigned bus_id = number_after(properties, "location_id ").value_or(0);
    partitions.push_back({formatted("renderD{}", minor),
                          formatted("{:04x}:{:02x}:{:02x}.0", domain, bus_id >> 8U, (bus_id >> 3U) & 0x1fU)});
  }
  std::ranges::sort(partitions, {}, &AmdPartition::render_node);
  return partitions;
}

// A partition's cardN and renderDN are in one directory.
Location DeviceTree::amd_partition_at(const std::string& sysfs_path) const {
  const std::string directory = parent_of(resolved(root_ + sysfs_path));
  if (file_name_of(directory) != "drm") return {};
  const std::vector<std::string> names = list_directory(directory);
  for (const AmdPartition& partition : amd_partitions()) {
    if (std::ranges::count(names, partition.render_node) > 0)
      return location_at(kPciDevices + partition.address);
  }
  return {};
}

Location DeviceTree::locate(const std::string& path, const DeviceId& id) const {
  if (!id.block && id.major == kNvidiaMajor) return nvidia_gpu(id.minor);
  if (file_name_of(path).starts_with("nvidia-cap")) {
    const auto gpu = gpu_of_mig_capability(id.minor);
    return gpu ? nvidia_gpu(*gpu) : Location{};
  }
  const std::string sysfs_path =
      formatted("/sys/dev/{}/{}:{}", id.block ? "block" : "char", id.major, id.minor);
  Location location = location_at(sysfs_path);
  if (location.pci.empty()) location = amd_partition_at(sysfs_path);
  return location;
}

unsigned DeviceTree::vendor_of(const PciGpu& gpu) const {
  return hex_file(root_ + kPciDevices + gpu.location.pci + "/vendor");
}

std::vector<PciGpu> DeviceTree::gpus() const {
  std::vector<PciGpu> found;
  const std::vector<AmdPartition> partitions = amd_partitions();
  for (const std::string& address : list_directory(root_ + kPciDevices)) {
    const std::string path = root_ + kPciDevices + address;
    const unsigned pci_class = hex_file(path + "/class") >> 8U;
    if (!is_gpu(pci_class, hex_file(path + "/vendor"), hex_file(path + "/device"), address)) continue;
    const std::string driver = resolved(path + "/driver");
    if (file_name_of(driver) == "vfio-pci" || file_name_of(driver) == "pci-stub") continue;

    PciGpu& gpu = found.emplace_back(PciGpu{location_at(kPciDevices + address), file_of(address)});
    for (const AmdPartition& partition : partitions) {
      const std::string file = "/dev/dri/" + partition.render_node;
      if (partition.address == address && file != gpu.file) gpu.partition_files.push_back(file);
    }
  }
  return found;
}

void locate_devices(std::span<GresDevice> devices, std::span<const GresRecord> records,
                    const DeviceTree& tree) {
  for (GresDevice& device : devices) device.location = tree.locate(device.path, device.id);
  share_locations(devices, records);
}

}  // namespace pinfold
