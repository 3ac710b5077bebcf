#include "command/live/facts.h"

#include <hwloc.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "command/live/plugin_version.h"
#include "command/live/processes.h"
#include "system/device_tree.h"

namespace pinfold {
namespace {

// On v2, those that reach the deepest of the groups above the jobs. Devices need no controller there.
std::optional<std::vector<std::string>> cgroup_controllers(const Site& site) {
  const std::string root = cgroup_root(site);
  std::vector<std::string> names;
  for (const std::string& group : {formatted("/system.slice/{}_slurmstepd.scope", site.node),
                                   std::string("/system.slice/slurmstepd.scope"), std::string()}) {
    const auto listed = read_if_present(root + group + "/cgroup.controllers");
    if (!listed) continue;
    for (const std::string_view name : split(*listed, " ")) names.emplace_back(name);
    names.emplace_back("devices");
    return names;
  }
  names = list_directory(root);
  std::erase_if(names, [&](const std::string& name) {
    return !std::filesystem::exists(root + "/" + name + "/cgroup.procs");
  });
  return names.empty() ? std::nullopt : std::optional(names);
}

std::optional<std::time_t> slurmd_start() {
  std::optional<std::time_t> latest;
  for (const auto& [pid, process] : list_processes()) {
    if (process.name == "slurmd" && process.of_root) latest = std::max(latest.value_or(0), process.started);
  }
  return latest;
}

DeviceFile examine(const std::string& path, std::optional<std::time_t> slurmd_started) {
  DeviceFile file{device_id(path), {}, false};
  if (!file.id) return file;
  file.location = DeviceTree().locate(path, *file.id);
  // Only a terminal's time moves with use. The start time is good to a second or so.
  struct stat status {};
  file.remade = slurmd_started && !file.location.pci.empty() && stat(path.c_str(), &status) == 0 &&
                status.st_mtime > *slurmd_started + 1;
  return file;
}

}  // namespace

std::string cgroup_root(const Site& site) {
  const std::string mount = site.cgroup.value("CgroupMountpoint");
  return mount.empty() ? "/sys/fs/cgroup" : mount;
}

Facts facts_of_this_machine(const Site* site) {
  Facts facts;
  facts.gpus = DeviceTree().gpus();
  const auto started = slurmd_start();
  for (const Gpu& gpu : facts.gpus) {
    if (!gpu.file.empty()) facts.files[gpu.file] = examine(gpu.file, started);
  }
  if (site == nullptr) return facts;
  for (const GresLine& line : site->gres) {
    for (const std::string& path : line.files) facts.files[path] = examine(path, started);
  }
  facts.cgroup_controllers = cgroup_controllers(*site);
  const std::string directories =
      site->slurm.value("PluginDir").empty() ? DEFAULT_PLUGIN_DIR : site->slurm.value("PluginDir");
  facts.slurm_plugin_version = plugin_version(directories, "task_cgroup.so");
  facts.pinfold_plugin_version = plugin_version(directories, "task_cgroup_pinfold.so");
  return facts;
}

Facts facts_of_topology(const Hwloc& hwloc) {
  Facts facts;
  facts.topology_only = true;
  std::vector<std::pair<Location, bool>> found;
  for (hwloc_obj_t device = nullptr; (device = hwloc_get_next_pcidev(hwloc.get(), device)) != nullptr;) {
    const auto& pci = device->attr->pcidev;
    const std::string address =
        formatted("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.dev, pci.func);
    if (!is_gpu(pci.class_id, pci.vendor_id, pci.device_id, address)) continue;
    found.emplace_back(Location{address, CpuSet(hwloc_get_non_io_ancestor_obj(hwloc.get(), device)->cpuset)},
                       pci.vendor_id == kNvidia);
  }
  // Drivers usually number their files in the order of the bus.
  std::ranges::sort(found, {}, [](const auto& each) { return each.first.pci; });
  unsigned nvidia = 0;
  unsigned render = 128;
  for (const auto& [place, is_nvidia] : found) {
    facts.gpus.push_back({place, is_nvidia ? formatted("/dev/nvidia{}", nvidia++)
                                           : formatted("/dev/dri/renderD{}", render++)});
  }
  return facts;
}

}  // namespace pinfold
