#include "command/subject/gres_lines.h"

#include <algorithm>

#include "command/slurmconf/hosts.h"
#include "model/locality.h"

namespace pinfold {
namespace {

CoreSet right_cores_of(const Machine& machine, const pinfold_release& release, const GresDevice& device) {
  if (device.cores.empty() && device.location.cpus.empty()) return {};
  const bool is_right = !device.cores.empty() && device.cores.within(machine.all_cores()) &&
                        slurm_takes_cores(machine, release, device.cores) &&
                        !cores_are_wrong(machine, device);
  return is_right ? device.cores : cores_to_write(machine, release, device);
}

// Slurm wants a Type= on all lines of a name or on none.
std::string type_for_new_gpus(const Site& site) {
  for (const GresLine& line : site.all_gres) {
    if (line.name == "gpu" && !line.files.empty()) return line.type;
  }
  for (const DeclaredGres& item : site.declared_gres) {
    if (item.name == "gpu") return item.type;
  }
  return "";
}

std::string new_gpu_line(const Subject& subject, const Machine& machine, const Gpu& gpu) {
  Line line;
  if (subject.site) line.settings.push_back({"NodeName", subject.site->node});
  line.settings.push_back({"Name", "gpu"});
  const std::string type = subject.site ? type_for_new_gpus(*subject.site) : "";
  if (!type.empty()) line.settings.push_back({"Type", type});
  line.settings.push_back({"File", gpu.file.empty() ? "?" : gpu.file});
  GresDevice device;
  device.location = gpu.location;
  const CoreSet cores = right_cores_of(machine, pinfold_release_of(subject.release), device);
  if (!cores.empty()) line.settings.push_back({"Cores", cores.list()});
  const bool is_comment = gpu.file.empty() || (subject.site && subject.site->autodetects);
  return formatted("{}{} # PCI {}", is_comment ? "# " : "", line.text(), gpu.location.pci);
}

bool is_card_file(const GresDevice& device) { return device.path.starts_with("/dev/dri/card"); }

}  // namespace

std::vector<Line> corrected_gres_line(const Site& site, const Machine& machine, unsigned record,
                                      std::span<const GresDevice> devices) {
  struct Run {
    CoreSet cores;
    std::vector<std::string> files;
  };
  const GresLine& written = site.gres.at(record);
  std::vector<Run> runs;
  for (const GresDevice& device : devices) {
    if (device.record != record) continue;
    const CoreSet cores = right_cores_of(machine, site.config.release, device);
    if (runs.empty() || (runs.back().cores != cores && !written.multiple_files)) runs.push_back({cores, {}});
    runs.back().files.push_back(device.path);
  }
  const bool unchanged = runs.empty() || (runs.size() == 1 && runs.front().cores == written.cores);
  if (unchanged) return {written.line};
  // AutoDetect finds the cores itself, and drops a GPU whose line has others.
  if (site.autodetects && written.name == "gpu") return {written.line.without("Cores").without("CPUs")};

  std::vector<Line> lines;
  for (const Run& run : runs) {
    Line& line = lines.emplace_back(written.line);
    if (!run.cores.empty()) line = line.with({{"Cores", run.cores.list()}});
    if (runs.size() == 1) continue;
    line = line.with({{"File", compress_hosts(run.files)}});
    if (line.find("Count")) line = line.with({{"Count", std::to_string(run.files.size())}});
  }
  return lines;
}

std::vector<Gpu> open_gpu_files(const Facts& facts, std::span<const GresDevice> devices) {
  std::vector<Gpu> open;
  for (const Gpu& gpu : facts.gpus) {
    const auto leads_here = [&](const GresDevice& device) { return device.location.pci == gpu.location.pci; };
    const bool is_listed = std::ranges::any_of(devices, leads_here);
    if (!is_listed && gpu.file.empty()) open.push_back(gpu);
    for (const std::string& path : gpu.compute_files()) {
      const auto file = facts.files.find(path);
      const bool exists = file != facts.files.end() && file->second.id;
      bool is_fenced = is_listed;
      if (exists) is_fenced = std::ranges::count(devices, *file->second.id, &GresDevice::id) > 0;
      if (facts.topology_only && is_listed) is_fenced = !std::ranges::all_of(devices, is_card_file);
      if (!is_fenced) open.push_back({gpu.location, path});
    }
  }
  return open;
}

std::vector<std::string> right_gres_lines(const Subject& subject) {
  const Machine machine = subject.registered_machine();
  const std::vector<GresDevice> devices = subject.devices(machine);
  std::vector<std::string> lines;
  if (subject.facts.topology_only && !subject.facts.gpus.empty()) {
    lines.push_back(
        "# " + message("A topology names no device files: these are guessed from the order of the PCI bus."));
  }
  // Under AutoDetect, the GPUs that no line names are shown in comments.
  std::vector<GresDevice> written = devices;
  std::erase_if(written, [](const GresDevice& device) { return device.record == kNoRecord; });
  std::vector<Gpu> missing = open_gpu_files(subject.facts, written);
  const bool has_unlocated_gpus = std::ranges::any_of(
      written, [](const GresDevice& device) { return device.name == "gpu" && device.location.pci.empty(); });
  if (subject.facts.topology_only && has_unlocated_gpus) missing.clear();  // they may be any of these

  for (const Line& line : subject.site ? subject.site->gres_conf : std::vector<Line>{}) {
    const Site& site = *subject.site;
    const auto with_files =
        std::ranges::find_if(site.gres, [&](const GresLine& each) { return each.line.is_at(line); });
    if (with_files != site.gres.end()) {
      const auto record = static_cast<unsigned>(with_files - site.gres.begin());
      for (const Line& right : corrected_gres_line(site, machine, record, devices))
        lines.push_back(right.text());
      continue;
    }
    // Slurm does not take GPU lines without files beside those with them.
    const bool is_superseded = line.find("Name") == "gpu" && !missing.empty() && !site.autodetects;
    lines.push_back((is_superseded ? "# " : "") + line.text());
  }
  for (const Gpu& gpu : missing) lines.push_back(new_gpu_line(subject, machine, gpu));
  return lines;
}

}  // namespace pinfold
