// The fences and the reservation, and what slurmd says of a node at its start.
#include <algorithm>

#include "rules/rules.h"

namespace pinfold {

Findings check_fences(const NodeConfig& config, bool has_device_files) {
  const CgroupConfig& cgroup = config.cgroup;
  Findings findings;
  const auto switched_off = [&](Code code, const char* key, const char* effect) {
    findings.push_back(
        {code, message("{} is off, so a job can {}", key, effect), Setting{key, "yes"}, Severity::warning});
  };
  if (!cgroup.constrain_cores) switched_off(Code::cores_unfenced, "ConstrainCores", "use every CPU");
  const bool asks_for_limits = cgroup.constrain_ram || cgroup.constrain_swap;
  if (!asks_for_limits && config.schedules_memory) {
    switched_off(Code::memory_unfenced, "ConstrainRAMSpace", "use all of the memory");
  }
  if (asks_for_limits && !config.limits_memory()) {
    findings.push_back({Code::memory_unscheduled,
                        message("SelectTypeParameters does not schedule memory, so ConstrainRAMSpace and "
                                "ConstrainSwapSpace limit nothing"),
                        message("schedule memory in the steps that 'pinfold check' shows")});
  }
  if (has_device_files && !cgroup.constrain_devices) {
    switched_off(Code::devices_unfenced, "ConstrainDevices", "open every device in gres.conf");
  }
  return findings;
}

// The admin may have meant kernel CPU numbers if the list is whole cores in those, but not in abstract ids.
// It is only advice: Slurm rounds the list up to whole cores, so one id can be a short way to reserve a core.
Findings check_reservation(const Machine& machine, const Reservation& reservation) {
  const ThreadSet& listed = reservation.threads;
  const CoreSet reserved = machine.cores_of(listed);
  if (machine.threads_of(reserved) == listed) return {};
  const CpuSet as_cpus(listed.bits());
  const CoreSet meant = machine.cores_of(as_cpus);
  if (machine.cpus_of(meant) != as_cpus) return {};
  const std::string for_kernel_cpus = machine.threads_of(meant).list();
  return {{Code::reservation_in_kernel_numbers,
           message("CpuSpecList={} reserves {}, with kernel {}", listed.list(), numbered("core", reserved),
                   numbered("CPU", machine.cpus_of(reserved))),
           message("if the list is meant as kernel CPU numbers, write CpuSpecList={}", for_kernel_cpus),
           Severity::advice}};
}

Findings check_at_start(const Machine& machine, const NodeConfig& config, std::span<const GresDevice> devices,
                        std::span<const PciGpu> gpus, bool has_device_files) {
  Findings all;
  for (const Findings& findings :
       {check_fences(config, has_device_files), check_gres_cores(machine, config.release, devices),
        check_open_gpus(gpus, devices)}) {
    all.insert(all.end(), findings.begin(), findings.end());
  }
  return all;
}

std::vector<std::string> describe_node(const Machine& machine, const NodeConfig& config,
                                       std::span<const GresDevice> devices) {
  const std::vector<std::string> fences = config.fences();
  const auto state = [&](const char* fence) {
    return std::ranges::count(fences, fence) > 0 ? "enforced" : "not enforced";
  };
  std::vector<std::string> lines{message("cores {}, memory {}, swap {}, devices {}", state("cores"),
                                         state("memory"), state("swap"), state("devices"))};
  for (const CpuSet& package : machine.topology().packages) {
    const CoreSet cores = machine.cores_of(package);
    if (cores.empty()) continue;
    lines.push_back(message("abstract {} kernel {}", numbered_is("core", cores),
                            numbered("CPU", machine.cpus_of(cores))));
  }
  const CoreSet reserved = config.reservation.cores(machine);
  if (!reserved.empty()) {
    lines.push_back(message("reserved: abstract cores {}, abstract CPUs {}, kernel CPUs {}", reserved.list(),
                            machine.threads_of(reserved).list(), machine.cpus_of(reserved).list()));
  }
  for (const Finding& advice : check_reservation(machine, config.reservation)) {
    lines.push_back(advice.text + ": " + advice.remedy.text());
  }
  for (const GresDevice& device : devices) {
    const Location& location = device.location;
    if (location.cpus.empty()) {
      lines.push_back(message("{} ({}) has no known location", device.path, device.id.text()));
    } else {
      lines.push_back(message("{} ({}) is at PCI {}, beside abstract cores {}", device.path, device.id.text(),
                              location.pci, machine.cores_of(location.cpus).list()));
    }
  }
  return lines;
}

}  // namespace pinfold
