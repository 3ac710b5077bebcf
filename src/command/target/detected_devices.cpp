#include "command/target/detected_devices.h"

#include <algorithm>
#include <set>

#include "system/device_tree.h"

namespace pinfold {
namespace {

// The files of each GRES that Slurm's plugin makes of one GPU. Of those for NVIDIA, only nvml knows MIG.
std::vector<std::vector<std::string>> gres_of(const DeviceTree& tree, const PciGpu& gpu,
                                              std::string_view plugin) {
  std::vector<std::vector<std::string>> all;
  if (plugin == "nvml") all = tree.mig_instances(gpu);
  for (std::vector<std::string>& files : all) files.insert(files.begin(), gpu.file);
  if (!all.empty()) return all;
  for (const std::string& file : gpu.compute_files()) all.push_back({file});
  return all;
}

std::optional<std::vector<GresDevice>> gpus_of_driver(std::string_view plugin) {
  const bool nvidia = plugin == "nvml" || plugin == "nvidia";
  if (!nvidia && plugin != "rsmi") return std::nullopt;
  const DeviceTree tree;
  std::vector<GresDevice> devices;
  unsigned index = 0;
  for (const PciGpu& gpu : tree.gpus()) {
    // Under nouveau, an NVIDIA GPU has only a render node.
    const bool detected = nvidia ? gpu.file.starts_with("/dev/nvidia") : tree.vendor_of(gpu) == kAmd;
    if (!detected) continue;
    for (const std::vector<std::string>& files : gres_of(tree, gpu, plugin)) {
      for (const std::string& path : files) {
        GresDevice& device = devices.emplace_back();
        device.path = path;
        device.id = device_id(path).value_or(DeviceId{});
        device.name = "gpu";
        device.location = gpu.location;
        device.index = index;
      }
      ++index;
    }
  }
  return devices;
}

}  // namespace

DetectedGpus detect_gpus(std::string_view plugin, const Spool& spool) {
  DetectedGpus detected;
  if (auto devices = gpus_of_driver(plugin)) {
    detected.present = count_gres(*devices);
    detected.devices = std::move(*devices);
  }
  auto listed = read_slurmd_state(spool);
  // The plugin leaves all names out where it cannot tell one kind of GRES from the next.
  if (listed && std::ranges::count(listed->devices, "", &GresDevice::name) == 0) {
    std::erase_if(listed->devices, [](const GresDevice& device) { return device.name != "gpu"; });
    detected.from_slurmd = true;
    detected.devices = std::move(listed->devices);
  }
  for (GresDevice& device : detected.devices) device.record = kNoRecord;
  return detected;
}

unsigned count_gres(std::span<const GresDevice> devices) {
  std::set<std::pair<std::string, unsigned>> distinct;
  for (const GresDevice& device : devices) distinct.emplace(device.name, device.index);
  return static_cast<unsigned>(distinct.size());
}

std::vector<GresDevice> with_detected(std::span<const GresDevice> written, const DetectedGpus& detected) {
  std::vector<GresDevice> devices = detected.devices;
  unsigned next_gpu = 0;
  for (GresDevice& device : devices) {
    next_gpu = std::max(next_gpu, device.index + 1);
    const auto named = std::ranges::find(written, device.path, &GresDevice::path);
    if (named == written.end()) continue;
    device.record = named->record;
    if (!named->cores.empty()) device.cores = named->cores;
  }
  for (const GresDevice& device : written) {
    if (std::ranges::count(detected.devices, device.path, &GresDevice::path) > 0) continue;
    devices.push_back(device);
    if (device.name == "gpu") devices.back().index += next_gpu;  // so that it is taken for no detected one
  }
  return devices;
}

}  // namespace pinfold
