#include "command/target/guessed_locations.h"

#include <hwloc.h>

#include <algorithm>
#include <map>
#include <set>

#include "model/locality.h"

namespace pinfold {
namespace {

constexpr std::string_view kRenderNode = "/dev/dri/renderD";

// Whether Cores= would name exactly this package if it were read as kernel CPUs or as abstract threads.
bool names_in_other_numbers(const Machine& machine, const CoreSet& written, const CpuSet& package) {
  const CoreSet cores = machine.cores_of(package);
  return machine.cores_of(CpuSet(written.bits())) == cores ||
         machine.cores_of(ThreadSet(written.bits())) == cores;
}

void guess_package(const Machine& machine, GresDevice& device) {
  if (device.cores.empty()) return;
  const std::vector<CpuSet>& packages = machine.topology().packages;
  if (device.cores.within(machine.all_cores())) {
    const CpuSet cpus = machine.cpus_of(device.cores);
    const bool on_one = std::ranges::any_of(packages, [&](const CpuSet& each) { return cpus.within(each); });
    if (on_one || machine.cores_of(machine.topology().packages_of(cpus)) == device.cores) return;
  }
  for (const CpuSet& package : packages) {
    if (names_in_other_numbers(machine, device.cores, package)) device.location.cpus = package;
  }
}

// For each GPU of gres.conf, the position of its first file among the devices.
std::vector<std::size_t> first_files_of_gpus(std::span<const GresDevice> devices) {
  std::vector<std::size_t> files;
  std::set<unsigned> indexes;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    if (devices[at].name == "gpu" && indexes.insert(devices[at].index).second) files.push_back(at);
  }
  return files;
}

class GpuMatcher {
 public:
  GpuMatcher(const Machine& machine, std::span<const PciGpu> gpus, std::span<GresDevice> devices)
      : machine_(machine), gpus_(gpus), devices_(devices) {
    for (const PciGpu& gpu : gpus) {
      if (std::ranges::any_of(
              devices, [&](const GresDevice& device) { return device.location.pci == gpu.location.pci; }))
        taken_.insert(&gpu);
    }
  }

  // First each file takes its usual GPU, if its Cores= fits that. The rest then take any free GPU that fits,
  // and
  // those that are still left take the likeliest.
  void match() {
    for (const std::size_t at : first_files_) {
      if (!is_located(at) && usual_[at] != nullptr && fits(at, *usual_[at])) take(at, *usual_[at]);
    }
    for (const std::size_t at : first_files_) {
      for (const PciGpu& gpu : gpus_) {
        if (!is_located(at) && is_free(gpu) && fits(at, gpu)) take(at, gpu);
      }
    }
    for (const std::size_t at : first_files_) {
      if (!is_located(at)) take_likeliest(at);
    }
  }

 private:
  // If gres.conf has more GPUs than the bus, they are partitions, and several may share one PCI device.
  bool is_free(const PciGpu& gpu) const {
    return first_files_.size() > gpus_.size() || !taken_.contains(&gpu);
  }
  bool is_located(std::size_t at) const { return !devices_[at].location.pci.empty(); }

  // Whether the file's Cores= points to this GPU. One that is absent or names every core points to none.
  bool fits(std::size_t at, const PciGpu& gpu) const {
    GresDevice device = devices_[at];
    device.location = gpu.location;
    if (!device.cores.within(machine_.all_cores()) || device.cores == machine_.all_cores()) return false;
    return machine_.cpus_of(device.cores).meets(gpu.location.cpus) && !cores_are_wrong(machine_, device);
  }

  void take(std::size_t at, const PciGpu& gpu) {
    devices_[at].location = gpu.location;
    taken_.insert(&gpu);
  }

  void take_likeliest(std::size_t at) {
    const auto likelihood = [&](const PciGpu& gpu) {
      const CpuSet package = machine_.topology().packages_of(gpu.location.cpus);
      return std::tuple(is_free(gpu), &gpu == usual_[at],
                        names_in_other_numbers(machine_, devices_[at].cores, package));
    };
    const bool nothing_to_go_by = first_files_.size() > gpus_.size() && devices_[at].cores.empty();
    if (!nothing_to_go_by) take(at, *std::ranges::max_element(gpus_, {}, likelihood));
  }

  const Machine& machine_;
  std::span<const PciGpu> gpus_;
  std::span<GresDevice> devices_;
  std::vector<const PciGpu*> usual_ = usual_gpus(gpus_, devices_);
  std::vector<std::size_t> first_files_ = first_files_of_gpus(devices_);
  std::set<const PciGpu*> taken_;
};

// Reads hwloc's OS devices below a GPU, and returns how many partitions the GPU has.
unsigned read_os_devices(hwloc_obj_t function, TopologyGpu& gpu) {
  unsigned partitions = 0;
  for (hwloc_obj_t device = function->io_first_child; device != nullptr; device = device->next_sibling) {
    const std::string name = device->name == nullptr ? "" : device->name;
    const char* model = hwloc_obj_get_info_by_name(device, "GPUModel");
    if (name.starts_with("rsmi")) ++partitions;
    if (gpu.vendor == kNvidia && model != nullptr) gpu.model = model;
    if (gpu.vendor == kNvidia || !(name.starts_with("renderD") || name.starts_with("card"))) continue;
    gpu.named_files.push_back("/dev/dri/" + name);
    if (name.starts_with("renderD") && gpu.gpu.file.empty()) gpu.gpu.file = gpu.named_files.back();
  }
  gpu.shows_partitions = partitions > 0;
  return partitions;
}

}  // namespace

std::optional<unsigned> render_node_number(std::string_view path) {
  if (!path.starts_with(kRenderNode)) return std::nullopt;
  return to_number<unsigned>(path.substr(kRenderNode.size()));
}

std::vector<TopologyGpu> gpus_in(const Hwloc& hwloc) {
  std::map<std::string, hwloc_obj_t> functions;
  for (hwloc_obj_t device = nullptr; (device = hwloc_get_next_pcidev(hwloc.get(), device)) != nullptr;) {
    const auto& pci = device->attr->pcidev;
    const std::string address =
        formatted("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.dev, pci.func);
    if (is_gpu(pci.class_id, pci.vendor_id, pci.device_id, address)) functions[address] = device;
  }
  std::vector<TopologyGpu> gpus;
  unsigned next_nvidia = 0;
  unsigned next_render_node = 128;
  for (const auto& [address, function] : functions) {
    TopologyGpu& found = gpus.emplace_back();
    PciGpu& gpu = found.gpu;
    gpu.location = {address, CpuSet(hwloc_get_non_io_ancestor_obj(hwloc.get(), function)->cpuset)};
    found.vendor = function->attr->pcidev.vendor_id;
    const unsigned family = function->attr->pcidev.device_id & ~0x1fU;
    found.is_mi300 = found.vendor == kAmd && (family == 0x74a0 || family == 0x75a0);
    const unsigned partitions = read_os_devices(function, found);
    if (found.vendor == kNvidia) {
      gpu.file = formatted("/dev/nvidia{}", next_nvidia++);
      continue;
    }
    const unsigned first = render_node_number(gpu.file).value_or(next_render_node);
    gpu.file = formatted("{}{}", kRenderNode, first);
    for (unsigned more = 1; more < partitions; ++more)
      gpu.partition_files.push_back(formatted("{}{}", kRenderNode, first + more));
    next_render_node = first + std::max(partitions, found.is_mi300 ? kRenderNodesOfMi300 : 1);
  }
  return gpus;
}

std::vector<const PciGpu*> usual_gpus(std::span<const PciGpu> gpus, std::span<const GresDevice> devices) {
  std::vector<std::size_t> gpu_files = first_files_of_gpus(devices);
  // nvidia9 comes before nvidia10.
  std::ranges::sort(gpu_files, {}, [&](std::size_t at) {
    return std::pair(devices[at].path.size(), std::string_view(devices[at].path));
  });
  std::vector<const PciGpu*> usual(devices.size());
  for (std::size_t rank = 0; rank < gpu_files.size(); ++rank) {
    const std::size_t at = gpu_files[rank];
    const auto is_named = [&](const PciGpu& gpu) {
      return gpu.file == devices[at].path || std::ranges::count(gpu.partition_files, devices[at].path) > 0;
    };
    const auto named = std::ranges::find_if(gpus, is_named);
    if (gpu_files.size() == gpus.size()) usual[at] = &gpus[rank];
    const bool goes_by_name =
        named != gpus.end() && (gpu_files.size() < gpus.size() || !named->partition_files.empty());
    if (goes_by_name) usual[at] = &*named;
  }
  return usual;
}

void guess_locations(const Machine& machine, std::span<const PciGpu> gpus, std::span<GresDevice> devices) {
  for (GresDevice& device : devices) {
    if (gpus.empty() || device.name != "gpu") guess_package(machine, device);
  }
  if (!gpus.empty()) GpuMatcher(machine, gpus, devices).match();
}

}  // namespace pinfold
