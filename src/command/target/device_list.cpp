#include "command/target/device_list.h"

#include <algorithm>

#include "command/target/guessed_locations.h"
#include "command/target/target_node.h"
#include "system/device_tree.h"

namespace pinfold {
namespace {

// Appends a copy of `device` for each file of one GRES. The GRES gets the next index among those of its name.
void add_gres(std::vector<GresDevice>& devices, GresDevice device, std::span<const std::string> files) {
  const auto last = std::ranges::find(devices.rbegin(), devices.rend(), device.name, &GresDevice::name);
  device.index = last == devices.rend() ? 0 : last->index + 1;
  for (const std::string& path : files) devices.emplace_back(device).path = path;
}

void add_gpu(std::vector<GresDevice>& devices, const Location& location, std::span<const std::string> files) {
  add_gres(devices, {"", {}, "gpu", kNoRecord, {}, location}, files);
}

// The instances of a MIG GPU have files in common. Slurm lists each under the first instance that has it.
void drop_repeated_files(std::vector<GresDevice>& devices) {
  for (std::size_t at = devices.size(); at-- > 1;) {
    const auto file = devices.begin() + static_cast<std::ptrdiff_t>(at) - 1;
    const bool is_last_of_gres = file->index != devices[at].index || file->name != devices[at].name;
    if (!is_last_of_gres && std::ranges::count(devices.begin(), file, file->path, &GresDevice::path) > 0) {
      devices.erase(file);
    }
  }
}

// Reads the driver's files, and lists the GPUs as that AutoDetect plugin would. Nothing for a plugin that
// pinfold cannot imitate. nvml sees MIG instances, and nvidia does not.
std::optional<std::vector<GresDevice>> gpus_of_driver(std::string_view plugin) {
  const bool nvidia = plugin == "nvml" || plugin == "nvidia";
  if (!nvidia && plugin != "rsmi") return std::nullopt;
  const DeviceTree tree;
  std::vector<GresDevice> devices;
  for (const PciGpu& gpu : tree.gpus()) {
    // Under nouveau, an NVIDIA GPU has only a render node.
    const bool detected = nvidia ? gpu.file.starts_with("/dev/nvidia") : tree.vendor_of(gpu) == kAmd;
    if (!detected) continue;
    std::vector<std::vector<std::string>> instances;
    if (plugin == "nvml") instances = tree.mig_instances(gpu);
    for (std::vector<std::string>& files : instances) {
      files.insert(files.begin(), gpu.file);
      add_gpu(devices, gpu.location, files);
    }
    if (!instances.empty()) continue;
    for (const std::string& file : gpu.compute_files()) add_gpu(devices, gpu.location, {&file, 1});
  }
  drop_repeated_files(devices);
  for (GresDevice& device : devices) device.id = device_id(device.path).value_or(DeviceId{});
  return devices;
}

}  // namespace

DetectedGpus detect_gpus(std::string_view plugin, const Spool& spool) {
  DetectedGpus detected;
  if (auto devices = gpus_of_driver(plugin)) detected = {false, *devices, count_gres(*devices)};
  auto listed = read_slurmd_state(spool);
  // pinfold's plugin lists the devices without names if it could not tell which GRES each belongs to.
  if (!listed || std::ranges::count(listed->devices, "", &GresDevice::name) > 0) return detected;
  std::erase_if(listed->devices, [](const GresDevice& device) { return device.name != "gpu"; });
  for (GresDevice& device : listed->devices) device.record = kNoRecord;
  return {true, std::move(listed->devices), detected.present};
}

std::vector<GresDevice> TargetNode::devices(const Machine& machine) const {
  if (!configured) return {};
  std::vector<GresDevice> detected;
  if (facts.detected && configured->autodetects) detected = facts.detected->devices;
  std::vector<GresDevice> devices = detected;
  std::vector<GresRecord> records;
  for (const GresLine& line : configured->gres) {
    const GresDevice of_line{"", {}, line.name, static_cast<unsigned>(records.size()), line.cores, {}};
    records.push_back({line.name, line.cores, line.count(), line.multiple_files});
    std::vector<std::string> undetected = line.files;
    for (GresDevice& device : std::span(devices).first(detected.size())) {
      if (std::ranges::count(line.files, device.path) == 0) continue;
      std::erase(undetected, device.path);
      if (device.record != kNoRecord) continue;
      device.record = of_line.record;
      if (!line.cores.empty()) device.cores = line.cores;
    }
    const std::size_t files_each = line.multiple_files ? undetected.size() : 1;
    for (std::size_t at = 0; at < undetected.size(); at += files_each) {
      add_gres(devices, of_line, std::span(undetected).subspan(at, files_each));
    }
  }
  const std::span<GresDevice> written = std::span(devices).subspan(detected.size());
  for (GresDevice& device : written) {
    const auto file = facts.files.find(device.path);
    if (file == facts.files.end()) continue;
    device.id = file->second.id.value_or(DeviceId{});
    device.location = file->second.location;
  }
  if (facts.topology_only) guess_locations(machine, facts.gpus, written);
  share_locations(written, records);
  drop_repeated_files(devices);
  return devices;
}

std::vector<GresDevice> TargetNode::gpus(const Machine& machine) const {
  std::vector<GresDevice> gpus;
  if (!facts.topology_only) gpus = devices(machine);
  std::erase_if(gpus, [](const GresDevice& device) { return device.name != "gpu"; });
  if (!gpus.empty()) return gpus;
  for (const PciGpu& gpu : facts.gpus) {
    add_gpu(gpus, gpu.location, {&gpu.file, 1});
    for (const std::string& partition : gpu.partition_files) add_gpu(gpus, gpu.location, {&partition, 1});
  }
  return gpus;
}

void TargetNode::add_unlisted_gpus(std::vector<GresDevice>& devices) const {
  for (const PciGpu& gpu : facts.gpus) {
    // Under MIG, the GPU's own file is of no use to a job without an instance's capability files.
    const auto is_instance = [&](const GresDevice& device) {
      return device.location.pci == gpu.location.pci && device.path.find("nvidia-cap") != std::string::npos;
    };
    if (std::ranges::any_of(devices, is_instance)) continue;
    for (const std::string& path : gpu.compute_files()) {
      const auto id = facts.files.at(path).id;
      if (!id || std::ranges::count(devices, *id, &GresDevice::id) > 0) continue;
      add_gpu(devices, gpu.location, {&path, 1});
      devices.back().id = *id;
    }
  }
}

}  // namespace pinfold
