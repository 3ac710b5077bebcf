#include "rules/rules.h"

#include <algorithm>

#include "model/locality.h"

namespace pinfold {

using About = Finding::About;

Findings check_fences(const NodeConfig& config, bool has_device_files) {
  Findings findings;
  if (!config.cgroup.constrain_cores) {
    findings.push_back({"cores-unfenced", About::cgroup_conf,
                        message("ConstrainCores is off, so a job can use every CPU"), "ConstrainCores=yes"});
  }
  if (!config.cgroup.constrain_ram && !config.cgroup.constrain_swap && config.schedules_memory) {
    findings.push_back({"memory-unfenced", About::cgroup_conf,
                        message("ConstrainRAMSpace is off, so a job can use all of the memory"),
                        "ConstrainRAMSpace=yes"});
  } else if ((config.cgroup.constrain_ram || config.cgroup.constrain_swap) && !config.limits_memory()) {
    findings.push_back({"memory-unscheduled", About::slurm_conf,
                        message("SelectTypeParameters does not schedule memory, so ConstrainRAMSpace and "
                                "ConstrainSwapSpace limit nothing"),
                        "SelectTypeParameters=CR_Core_Memory"});
  }
  if (has_device_files && !config.cgroup.constrain_devices) {
    findings.push_back({"devices-unfenced", About::cgroup_conf,
                        message("ConstrainDevices is off, so a job can open every device in gres.conf"),
                        "ConstrainDevices=yes"});
  }
  return findings;
}

// Meant as kernel numbers, the list is whole cores; as Slurm reads it, it is not.
Findings check_reservation(const Machine& machine, const Reservation& reservation) {
  const ThreadSet& listed = reservation.threads;
  const CoreSet reserved = machine.cores_of(listed);
  if (machine.threads_of(reserved) == listed) return {};
  const CpuSet as_cpus(listed.bits());
  const CoreSet meant = machine.cores_of(as_cpus);
  if (machine.cpus_of(meant) != as_cpus) return {};
  return {{"reservation-in-kernel-numbers", About::node_line,
           message("CpuSpecList={} looks like kernel CPU numbers, but Slurm reads abstract ones and reserves "
                   "kernel CPUs '{}'",
                   listed.list(), machine.cpus_of(reserved).list()),
           "CpuSpecList=" + machine.threads_of(meant).list()}};
}

namespace {

std::optional<Finding> judge_cores(const Machine& machine, const pinfold_release& release,
                                   const GresDevice& device, const std::string& paths) {
  const CoreSet right = device.location.cpus.empty() ? machine.whole_sockets(device.cores)
                                                     : right_cores(machine, device.location.cpus);
  const auto finding = [&](const char* code, std::string text) {
    return Finding{code, About::gres_conf, std::move(text),
                   "Cores=" + (right.empty() ? machine.all_cores() : right).list(), device.record};
  };
  if (!device.cores.within(machine.all_cores())) {
    return finding("cores-out-of-range", message("Cores={} for {} goes beyond this node's cores {}, so Slurm "
                                                 "rejects it. It takes abstract core ids, not CPU numbers",
                                                 device.cores.list(), paths, machine.all_cores().list()));
  }
  if (cores_are_wrong(machine, device)) {
    return finding("wrong-cores", message("Cores={} is wrong for {}: it means kernel CPUs {}, and the device "
                                          "is beside CPUs {}, so jobs get remote cores",
                                          device.cores.list(), paths, machine.cpus_of(device.cores).list(),
                                          device.location.cpus.list()));
  }
  if (release.gres_needs_whole_sockets && machine.whole_sockets(device.cores) != device.cores) {
    return finding(
        "cores-split-socket",
        message("Cores={} for {} is not whole sockets, so this release of Slurm marks the node invalid",
                device.cores.list(), paths));
  }
  return std::nullopt;
}

}  // namespace

// One finding covers the files of a line that are in one place.
Findings check_gres_cores(const Machine& machine, const pinfold_release& release,
                          std::span<const GresDevice> devices) {
  Findings findings;
  for (auto device = devices.begin(); device != devices.end();) {
    const auto end = std::find_if(device, devices.end(), [&](const GresDevice& other) {
      return other.record != device->record || other.location.cpus != device->location.cpus;
    });
    const std::span alike(device, end);
    const std::string paths = list_devices(alike, Grants(alike.size(), true));
    if (auto finding = judge_cores(machine, release, *device, paths)) findings.push_back(std::move(*finding));
    device = end;
  }
  return findings;
}

Findings check_open_gpus(std::span<const Gpu> gpus, std::span<const GresDevice> devices) {
  Findings findings;
  for (const Gpu& gpu : unlisted_gpus(gpus, devices)) {
    findings.push_back({"gpu-unlisted", About::gres_conf,
                        message("no File= in gres.conf leads to the GPU at PCI {}, so every job can open it",
                                gpu.location.pci),
                        message("list {} in gres.conf, as 'pinfold map --gres' shows",
                                gpu.file.empty() ? "its device file" : gpu.file)});
  }
  return findings;
}

Findings check_at_start(const Machine& machine, const NodeConfig& config, std::span<const GresDevice> devices,
                        std::span<const Gpu> gpus, bool has_device_files) {
  Findings all;
  for (const Findings& findings :
       {check_fences(config, has_device_files), check_reservation(machine, config.reservation),
        check_gres_cores(machine, config.release, devices), check_open_gpus(gpus, devices)}) {
    all.insert(all.end(), findings.begin(), findings.end());
  }
  return all;
}

std::vector<std::string> describe_node(const Machine& machine, const NodeConfig& config,
                                       std::span<const GresDevice> devices) {
  const auto state = [](bool on) { return on ? "enforced" : "not enforced"; };
  const CgroupConfig& cgroup = config.cgroup;
  std::vector<std::string> lines{message("cores {}, memory {}, swap {}, devices {}",
                                         state(cgroup.constrain_cores), state(config.limits_memory()),
                                         state(config.limits_memory() && cgroup.constrain_swap),
                                         state(cgroup.constrain_devices))};
  for (const CpuSet& package : machine.topology().packages) {
    const CoreSet cores = machine.cores_of(package);
    if (!cores.empty()) {
      lines.push_back(
          message("abstract cores {} are kernel CPUs {}", cores.list(), machine.cpus_of(cores).list()));
    }
  }
  if (const CoreSet reserved = config.reservation.cores(machine); !reserved.empty()) {
    lines.push_back(message("reserved: abstract cores {}, abstract CPUs {}, kernel CPUs {}", reserved.list(),
                            machine.threads_of(reserved).list(), machine.cpus_of(reserved).list()));
  }
  for (const GresDevice& device : devices) {
    lines.push_back(device.location.cpus.empty()
                        ? message("{} ({}) has no known place", device.path, device.id.text())
                        : message("{} ({}) is at PCI {}, beside abstract cores {}", device.path,
                                  device.id.text(), device.location.pci,
                                  machine.cores_of(device.location.cpus).list()));
  }
  return lines;
}

}  // namespace pinfold
