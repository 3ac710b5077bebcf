#include "system/device_tree.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <cstdlib>

#include "base/files.h"

namespace pinfold {
namespace {

constexpr unsigned kNvidiaMajor = 195;
constexpr const char* kNvidiaGpus = "/proc/driver/nvidia/gpus/";
constexpr const char* kPciDevices = "/sys/bus/pci/devices/";

// Empty where the path does not exist.
std::string resolved(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), std::free);
  return real ? real.get() : "";
}

std::string_view last_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_pci_address(std::string_view name) {
  const auto parts = split(name, ":.");
  return parts.size() == 4 && to_number<unsigned>(parts[0], 16) && parts[1].size() == 2 &&
         parts[2].size() == 2 && parts[3].size() == 1;
}

unsigned hex_file(const std::string& path) {
  const std::string text = read_if_present(path).value_or("");
  return text.starts_with("0x") ? to_number<unsigned>(std::string_view(text).substr(2), 16).value_or(0) : 0;
}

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
    if (!is_pci_address(last_part(path))) continue;
    if (location.pci.empty()) location.pci = last_part(path);
    if (read_if_present(path + "/numa_node").value_or("-1") == "-1") continue;
    location.cpus = CpuSet::parse(read_if_present(path + "/local_cpulist").value_or(""));
    break;
  }
  return location;
}

// NVIDIA's files have no entry in /sys/dev/char.
std::optional<unsigned> DeviceTree::nvidia_minor(const std::string& address) const {
  constexpr std::string_view kKey = "Device Minor:";
  const std::string information =
      read_if_present(root_ + kNvidiaGpus + address + "/information").value_or("");
  for (const std::string_view line : split(information, "\n")) {
    if (line.starts_with(kKey)) return to_number<unsigned>(trim(line.substr(kKey.size())));
  }
  return std::nullopt;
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
  const std::string table = read_if_present(root_ + "/proc/driver/nvidia-caps/mig-minors").value_or("");
  for (const std::string_view line : split(table, "\n")) {
    if (line.starts_with("gpu") && to_number<unsigned>(line.substr(line.rfind(' ') + 1)) == minor) {
      return to_number<unsigned>(line.substr(3, line.find('/') - 3));
    }
  }
  return std::nullopt;
}

Location DeviceTree::locate(const std::string& path, const DeviceId& id) const {
  if (!id.block && id.major == kNvidiaMajor) return nvidia_gpu(id.minor);
  if (last_part(path).starts_with("nvidia-cap")) {
    const auto gpu = gpu_of_mig_capability(id.minor);
    return gpu ? nvidia_gpu(*gpu) : Location{};
  }
  return location_at(formatted("/sys/dev/{}/{}:{}", id.block ? "block" : "char", id.major, id.minor));
}

std::vector<Gpu> DeviceTree::gpus() const {
  std::vector<Gpu> found;
  for (const std::string& address : list_directory(root_ + kPciDevices)) {
    const std::string path = root_ + kPciDevices + address;
    if (!is_gpu(hex_file(path + "/class") >> 8, hex_file(path + "/vendor"), hex_file(path + "/device"),
                address)) {
      continue;
    }
    const std::string driver = resolved(path + "/driver");
    if (last_part(driver) != "vfio-pci" && last_part(driver) != "pci-stub") {
      found.push_back({location_at(kPciDevices + address), file_of(address)});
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
