#include "command/target/guessed_locations.h"

#include <algorithm>
#include <map>
#include <set>

#include "model/locality.h"

namespace pinfold {
namespace {

// Whether the numbers of Cores= are this package's kernel CPUs, or its abstract threads.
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

class GpuMatcher {
 public:
  GpuMatcher(const Machine& machine, std::span<const PciGpu> gpus, std::span<GresDevice> devices)
      : machine_(machine), gpus_(gpus), devices_(devices), usual_(usual_gpus(gpus, devices)) {
    for (std::size_t at = 0; at < devices.size(); ++at) {
      if (devices[at].name == "gpu") first_files_.emplace(devices[at].index, at);
    }
  }

  void match() {
    for (const auto& [index, at] : first_files_) {
      if (usual_[at] != nullptr && fits(at, *usual_[at])) take(at, *usual_[at]);
    }
    for (const auto& [index, at] : first_files_) {
      for (const PciGpu& gpu : gpus_) {
        if (!is_located(at) && is_free(gpu) && fits(at, gpu)) take(at, gpu);
      }
    }
    for (const auto& [index, at] : first_files_) {
      if (!is_located(at)) take_likeliest(at);
    }
  }

 private:
  // With more files than GPUs, the GPUs are partitioned, and each has several.
  bool is_free(const PciGpu& gpu) const {
    return first_files_.size() > gpus_.size() || !taken_.contains(&gpu);
  }
  bool is_located(std::size_t at) const { return !devices_[at].location.pci.empty(); }

  // A Cores= that is absent or names every core prefers no GPU.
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
  std::vector<const PciGpu*> usual_;
  std::map<unsigned, std::size_t> first_files_;  // of each GRES, by its index
  std::set<const PciGpu*> taken_;
};

}  // namespace

std::vector<const PciGpu*> usual_gpus(std::span<const PciGpu> gpus, std::span<const GresDevice> devices) {
  std::vector<std::size_t> gpu_files;
  std::set<unsigned> indexes;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    if (devices[at].name == "gpu" && indexes.insert(devices[at].index).second) gpu_files.push_back(at);
  }
  // nvidia9 comes before nvidia10.
  std::ranges::sort(gpu_files, {}, [&](std::size_t at) {
    return std::pair(devices[at].path.size(), std::string_view(devices[at].path));
  });
  std::vector<const PciGpu*> usual(devices.size());
  for (std::size_t rank = 0; rank < gpu_files.size(); ++rank) {
    const std::size_t at = gpu_files[rank];
    const auto named = std::ranges::find(gpus, devices[at].path, &PciGpu::file);
    if (gpu_files.size() == gpus.size()) usual[at] = &gpus[rank];
    if (gpu_files.size() < gpus.size() && named != gpus.end()) usual[at] = &*named;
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
