#include "command/subject/gres_lines.h"

#include <algorithm>

#include "model/locality.h"

namespace pinfold {

std::vector<std::string> corrected_gres_line(const Machine& machine, const GresLine& line, unsigned record,
                                             std::span<const GresDevice> devices) {
  struct Run {
    CoreSet cores;
    std::vector<std::string> files;
  };
  std::vector<Run> runs;
  for (const GresDevice& device : devices) {
    if (device.record != record) continue;
    const CoreSet cores = device.location.cpus.empty() ? machine.whole_sockets(line.cores)
                                                       : right_cores(machine, device.location.cpus);
    if (runs.empty() || (runs.back().cores != cores && !line.multiple_files)) runs.push_back({cores, {}});
    runs.back().files.push_back(device.path);
  }
  std::vector<std::string> lines;
  for (const Run& run : runs) {
    std::vector<Setting> changes;
    if (!run.cores.empty() || !line.cores.empty()) {
      changes.push_back({"Cores", (run.cores.empty() ? machine.all_cores() : run.cores).list()});
    }
    if (runs.size() > 1) changes.push_back({"File", join(run.files, ",")});
    if (runs.size() > 1 && line.line.find("Count")) {
      changes.push_back({"Count", std::to_string(run.files.size())});
    }
    lines.push_back(line.line.text(changes));
  }
  return lines;
}

std::vector<std::string> right_gres_lines(const Subject& subject, const Machine& machine) {
  std::vector<std::string> lines;
  std::vector<GresDevice> devices;
  if (subject.facts.topology_only) {
    if (!subject.facts.gpus.empty()) {
      lines.push_back(
          "# " +
          message("A topology names no device files: these are guessed from the order of the PCI bus."));
    }
  } else if (subject.site) {
    devices = subject.devices(machine);
    for (unsigned record = 0; record < subject.site->gres.size(); ++record) {
      std::ranges::move(corrected_gres_line(machine, subject.site->gres[record], record, devices),
                        std::back_inserter(lines));
    }
  }
  for (const Gpu& gpu : unlisted_gpus(subject.facts.gpus, devices)) {
    const CoreSet cores = right_cores(machine, gpu.location.cpus);
    lines.push_back(formatted("{}{}Name=gpu File={}{} # PCI {}", gpu.file.empty() ? "# " : "",
                              subject.site ? "NodeName=" + subject.site->node + " " : "",
                              gpu.file.empty() ? "?" : gpu.file,
                              cores.empty() ? "" : " Cores=" + cores.list(), gpu.location.pci));
  }
  return lines;
}

}  // namespace pinfold
