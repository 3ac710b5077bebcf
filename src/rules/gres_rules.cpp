// Compares the devices of gres.conf with the machine.
#include <algorithm>

#include "model/locality.h"
#include "rules/rules.h"

namespace pinfold {
namespace {

CoreSet first_socket_of(const Machine& machine, const CoreSet& cores) {
  CoreSet first;
  if (!cores.empty()) first.add(*cores.begin());
  return machine.whole_sockets(first);
}

// `paths` lists the files that share the line and the location of `device`.
std::optional<Finding> judge_cores(const Machine& machine, const pinfold_release& release,
                                   const GresDevice& device, const std::string& paths, bool guessed) {
  const bool taken = slurm_takes_cores(machine, release, device.cores);
  const CoreSet right = cores_to_write(machine, release, device);
  const auto finding = [&](Code code, std::string text) {
    Remedy remedy = Setting{"Cores", right.list()};
    if (right.empty()) {
      remedy = message("take Cores= out, or give the node {} and write what 'pinfold map --gres' then shows",
                       settings_text(node_line_settings(machine.topology().detected())));
    }
    return Finding{code, std::move(text), std::move(remedy), error_if(!taken), device.record};
  };
  if (!device.cores.within(machine.all_cores())) {
    return finding(Code::cores_out_of_range,
                   message("Cores={} for {} goes beyond this node's cores {}, so Slurm "
                           "rejects it. It takes abstract core ids, not CPU numbers",
                           device.cores.list(), paths, machine.all_cores().list()));
  }
  if (cores_are_wrong(machine, device)) {
    const std::string wrong = message("Cores={} is wrong for {}: it means kernel CPUs {}",
                                      device.cores.list(), paths, machine.cpus_of(device.cores).list());
    const std::string beside = device.location.cpus.list();
    if (!guessed)
      return finding(
          Code::wrong_cores,
          message("{}, and the device is beside CPUs {}, so jobs get remote cores", wrong, beside));
    return finding(Code::wrong_cores,
                   message("{}, which fits no device that is left in the topology, so jobs get remote cores. "
                           "That the device is beside CPUs {} is a guess",
                           wrong, beside));
  }
  if (taken && right.empty() && device.cores.size() == 1) {
    return finding(Code::wrong_cores,
                   message("Cores={} ties {} to kernel {} alone, which is all that a job with "
                           "enforce-binding can then have",
                           device.cores.list(), paths, numbered("CPU", machine.cpus_of(device.cores))));
  }
  if (taken) return std::nullopt;
  const bool is_whole = machine.whole_sockets(device.cores) == device.cores;
  return finding(
      Code::cores_split_socket,
      message("Cores={} for {} is {}, so this release of Slurm marks the node invalid", device.cores.list(),
              paths, is_whole ? "neither one socket nor all of them" : "not whole sockets"));
}

}  // namespace

bool slurm_takes_cores(const Machine& machine, const pinfold_release& release, const CoreSet& cores) {
  if (!cores.within(machine.all_cores())) return !release.gres_needs_known_cores;
  if (release.gres_needs_one_socket) {
    return cores == first_socket_of(machine, cores) || cores == machine.all_cores();
  }
  return !release.gres_needs_whole_sockets || cores == machine.whole_sockets(cores);
}

CoreSet cores_to_write(const Machine& machine, const pinfold_release& release, const GresDevice& device) {
  const bool located = !device.location.cpus.empty();
  CoreSet sockets = machine.whole_sockets(located ? machine.cores_of(device.location.cpus) : device.cores);
  if (sockets.empty()) return machine.all_cores();
  if (slurm_takes_cores(machine, release, sockets)) return sockets;
  return hides_sockets(machine) ? CoreSet() : first_socket_of(machine, sockets);
}

// Neighbouring files that have the same line and the same location get one finding together.
Findings check_gres_cores(const Machine& machine, const pinfold_release& release,
                          std::span<const GresDevice> devices, bool locations_are_guessed) {
  Findings findings;
  for (auto first = devices.begin(); first != devices.end();) {
    const auto end = std::find_if(first, devices.end(), [&](const GresDevice& other) {
      return other.record != first->record || other.location.cpus != first->location.cpus;
    });
    std::vector<std::string_view> paths;
    for (auto device = first; device != end; ++device) paths.push_back(device->path);
    auto finding = judge_cores(machine, release, *first, join(paths, ","), locations_are_guessed);
    if (finding) findings.push_back(std::move(*finding));
    first = end;
  }
  return findings;
}

Findings check_open_gpus(std::span<const PciGpu> gpus, std::span<const GresDevice> devices) {
  Findings findings;
  for (const PciGpu& gpu : unlisted_gpus(gpus, devices)) {
    const std::string file = gpu.file.empty() ? "its device file" : gpu.file;
    findings.push_back({Code::gpu_unlisted,
                        message("no File= in gres.conf leads to the GPU at PCI {}, so every job can open it",
                                gpu.location.pci),
                        message("list {} in gres.conf, as 'pinfold map --gres' shows", file)});
  }
  return findings;
}

}  // namespace pinfold
