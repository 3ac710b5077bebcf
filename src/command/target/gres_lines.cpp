#include "command/target/gres_lines.h"

#include <algorithm>

#include "command/slurmconf/hosts.h"
#include "model/locality.h"

namespace pinfold {
namespace {

CoreSet right_cores_of(const Machine& machine, const pinfold_release& release, const GresDevice& device) {
  if (device.cores.empty() && device.location.cpus.empty()) return {};
  const bool is_right = !device.cores.empty() && device.cores.within(machine.all_cores()) &&
                        slurm_takes_cores(machine, release, device.cores) &&
                        !cores_are_wrong(machine, device) && !cores_are_too_wide(machine, device);
  const CoreSet right = cores_to_write(machine, release, device);
  return is_right && !right.empty() ? device.cores : right;
}

// Slurm requires a Type= on all lines of a Name=, or on none of them.
std::string type_for_new_gpus(const ConfiguredNode& configured) {
  for (const GresLine& line : configured.all_gres) {
    if (line.name == "gpu" && !line.files.empty()) return line.type;
  }
  for (const DeclaredGres& item : configured.declared_gres) {
    if (item.name == "gpu") return item.type;
  }
  return "";
}

std::optional<std::string> written_flags(const ConfiguredNode& configured) {
  for (const GresLine& line : configured.all_gres) {
    if (line.name == "gpu" && line.line.find("Flags")) return line.line.find("Flags");
  }
  return std::nullopt;
}

// Slurm requires the same Flags= on all lines of a Name=. AMD's GPUs need amd_gpu_env: by default Slurm sets
// both ROCR_VISIBLE_DEVICES and CUDA_VISIBLE_DEVICES, and HIP then filters the GPUs twice.
std::string flags_for_gpus(const TargetNode& target) {
  const auto written = target.configured ? written_flags(*target.configured) : std::nullopt;
  if (written || (target.configured && target.configured->autodetects)) return written.value_or("");
  const std::vector<TopologyGpu> gpus = gpus_in(target.hwloc);
  const bool are_amds =
      !gpus.empty() && std::ranges::all_of(gpus, [](const TopologyGpu& gpu) { return gpu.vendor == kAmd; });
  return are_amds ? "amd_gpu_env" : "";
}

CoreSet cores_for_new_gpu(const TargetNode& target, const Machine& machine, const PciGpu& gpu) {
  GresDevice device;
  device.location = gpu.location;
  return cores_to_write(machine, pinfold_release_of(target.release), device);
}

std::string new_gpu_line(const TargetNode& target, const Machine& machine, const PciGpu& gpu,
                         const Settings& flags) {
  Line line;
  if (target.configured) line.settings.push_back({"NodeName", target.configured->node});
  line.settings.push_back({"Name", "gpu"});
  const std::string type = target.configured ? type_for_new_gpus(*target.configured) : "";
  if (!type.empty()) line.settings.push_back({"Type", type});
  line.settings.push_back({"File", gpu.file.empty() ? "?" : gpu.file});
  const CoreSet cores = cores_for_new_gpu(target, machine, gpu);
  if (!gpu.location.cpus.empty() && !cores.empty()) line.settings.push_back({"Cores", cores.list()});
  const bool is_comment = gpu.file.empty() || (target.configured && target.configured->autodetects);
  return formatted("{}{} # PCI {}", is_comment ? "# " : "", line.with(flags).text(), gpu.location.pci);
}

bool is_card_file(const GresDevice& device) { return device.path.starts_with("/dev/dri/card"); }

// A warning if no GPU was found, or if the GPUs' files are guessed. Otherwise empty.
std::string caution(const HostFacts& facts) {
  if (facts.gpus.empty() && !facts.topology_only) return message("This machine has no GPU on its PCI bus.");
  if (facts.gpus.empty())
    return message(
        "The topology shows no GPU. If the node has one, make the topology with 'lstopo --whole-io'.");
  const auto is_named = [&](const PciGpu& gpu) { return facts.files.contains(gpu.file); };
  if (!facts.topology_only || std::ranges::all_of(facts.gpus, is_named)) return "";
  return message("The topology names no device files: these are guessed from the order of the PCI bus.");
}

// Says why a GPU gets no Cores= although its location is known. Empty if each gets one.
std::string note_on_hidden_sockets(const TargetNode& target, const Machine& machine) {
  const auto gets_no_cores = [&](const PciGpu& gpu) {
    return cores_for_new_gpu(target, machine, gpu).empty();
  };
  if (std::ranges::none_of(target.facts.gpus, gets_no_cores)) return "";
  return message("No Cores= fits until the node line has its sockets: {}",
                 settings_text(node_line_settings(machine.topology().detected())));
}

}  // namespace

bool cores_are_too_wide(const Machine& machine, const GresDevice& device) {
  const CoreSet sockets = right_cores(machine, device.location.cpus);
  const CoreSet package = machine.cores_of(machine.topology().packages_of(device.location.cpus));
  return !sockets.empty() && sockets != device.cores && sockets.within(device.cores) &&
         device.cores.within(package);
}

std::vector<Line> corrected_gres_line(const ConfiguredNode& configured, const Machine& machine,
                                      unsigned record, std::span<const GresDevice> devices) {
  struct Run {
    CoreSet cores;
    std::vector<std::string> files;
  };
  const GresLine& written = configured.gres.at(record);
  std::vector<Run> runs;
  for (const GresDevice& device : devices) {
    if (device.record != record) continue;
    const CoreSet cores = right_cores_of(machine, configured.config.release, device);
    if (runs.empty() || (runs.back().cores != cores && !written.multiple_files)) runs.push_back({cores, {}});
    runs.back().files.push_back(device.path);
  }
  const bool unchanged = runs.empty() || (runs.size() == 1 && runs.front().cores == written.cores);
  if (unchanged) return {written.line};
  const Line without_cores = written.line.without("Cores").without("CPUs");
  // AutoDetect finds the cores itself, and Slurm drops a GPU whose line names different ones.
  if (configured.autodetects && written.name == "gpu") return {without_cores};

  std::vector<Line> lines;
  for (const Run& run : runs) {
    Line& line = lines.emplace_back(without_cores);
    if (!run.cores.empty()) line = written.line.with({{"Cores", run.cores.list()}});
    if (runs.size() == 1) continue;
    line = line.with({{"File", compress_hosts(run.files)}});
    if (line.find("Count")) line = line.with({{"Count", std::to_string(run.files.size())}});
  }
  return lines;
}

std::vector<PciGpu> open_gpu_files(const HostFacts& facts, std::span<const GresDevice> devices) {
  std::vector<PciGpu> open;
  for (const PciGpu& gpu : facts.gpus) {
    const auto leads_here = [&](const GresDevice& device) { return device.location.pci == gpu.location.pci; };
    const bool is_listed = std::ranges::any_of(devices, leads_here);
    if (!is_listed && gpu.file.empty()) open.push_back(gpu);
    for (const std::string& path : gpu.compute_files()) {
      const auto file = facts.files.find(path);
      const bool exists = file != facts.files.end() && file->second.id;
      bool is_fenced = is_listed;
      if (exists) is_fenced = std::ranges::count(devices, *file->second.id, &GresDevice::id) > 0;
      if (facts.topology_only && is_listed) is_fenced = !std::ranges::all_of(devices, is_card_file);
      if (facts.topology_only && file != facts.files.end())
        is_fenced = std::ranges::count(devices, path, &GresDevice::path) > 0;
      if (!is_fenced) open.push_back({gpu.location, path});
    }
  }
  return open;
}

std::vector<std::string> right_gres_lines(const TargetNode& target) {
  const Machine machine = target.registered_machine();
  const std::vector<GresDevice> devices = target.devices(machine);
  if (target.configured) {
    const auto faults = check_geometry(machine.topology(), target.hwloc.offline_cpus(),
                                       target.configured->config.geometry, target.configured->overrides);
    if (std::ranges::count(faults, Code::cpus_offline, &Finding::code) > 0)
      throw Error("no Cores= can be given, since {}", faults.front().text);
  }
  std::vector<std::string> lines;
  for (const std::string& note : {caution(target.facts), note_on_hidden_sockets(target, machine)}) {
    if (!note.empty()) lines.push_back("# " + note);
  }
  Settings flags;
  if (std::string value = flags_for_gpus(target); !value.empty())
    flags.push_back({"Flags", std::move(value)});
  // Under AutoDetect, the GPUs that no line names are shown in comments.
  std::vector<GresDevice> written = devices;
  std::erase_if(written, [](const GresDevice& device) { return device.record == kNoRecord; });
  std::vector<PciGpu> missing = open_gpu_files(target.facts, written);
  const bool has_unlocated_gpus = std::ranges::any_of(
      written, [](const GresDevice& device) { return device.name == "gpu" && device.location.pci.empty(); });
  if (target.facts.topology_only && has_unlocated_gpus) missing.clear();  // they may be these GPUs

  for (const Line& line : target.configured ? target.configured->gres_conf : std::vector<Line>{}) {
    const ConfiguredNode& configured = *target.configured;
    const auto with_files =
        std::ranges::find_if(configured.gres, [&](const GresLine& each) { return each.line.is_at(line); });
    if (with_files != configured.gres.end()) {
      const auto record = static_cast<unsigned>(with_files - configured.gres.begin());
      for (const Line& right : corrected_gres_line(configured, machine, record, devices)) {
        const bool lacks_flags = with_files->name == "gpu" && !written_flags(configured);
        lines.push_back(lacks_flags ? right.with(flags).text() : right.text());
      }
      continue;
    }
    // Slurm rejects a mix of GPU lines with and without files, so those without become comments.
    const bool is_superseded = line.find("Name") == "gpu" && !missing.empty() && !configured.autodetects;
    lines.push_back((is_superseded ? "# " : "") + line.text());
  }
  for (const PciGpu& gpu : missing) lines.push_back(new_gpu_line(target, machine, gpu, flags));
  return lines;
}

}  // namespace pinfold
