// The files of gres.conf, and what AutoDetect finds, against the machine's devices.
#include <set>

#include "command/check/context.h"
#include "command/target/gres_lines.h"

namespace pinfold {
namespace {

const Line& line_of(const ConfiguredNode& configured, unsigned record) {
  return record == kNoRecord ? configured.autodetect_line : configured.gres.at(record).line;
}

// An open GPU breaks a fence only where the config asks for one.
Severity severity_of_open_gpu(const CheckContext& node) {
  return error_if(node.config.cgroup.constrain_devices && node.configured.declared_count("gpu") > 0);
}

void check_device_files(CheckContext& node) {
  if (node.facts.topology_only) return node.skip("device files");
  for (const GresDevice& device : node.devices) {
    const auto file = node.facts.files.find(device.path);
    if (file == node.facts.files.end()) continue;
    if (device.record == kNoRecord && node.has_found(Code::gpu_missing)) continue;
    const Line& line = line_of(node.configured, device.record);
    if (!file->second.id) {
      node.leave_open({Code::file_no_gpu, Code::file_remade});
      node.add(
          {Code::file_no_device,
           message("{} is missing or no device, so nothing fences the device that was meant", device.path),
           message("see with dmesg that the device's driver is loaded. If the path is wrong, 'pinfold map "
                   "--gres' shows the right one")},
          line);
    } else if (device.name == "gpu" && device.location.pci.empty() && device.record != kNoRecord) {
      node.leave_open({Code::file_remade});
      node.add({Code::file_no_gpu,
                message("{} belongs to no GPU, so the fence is around the wrong device", device.path),
                message("look for the GPU with lspci and dmesg. If the path is wrong, 'pinfold map --gres' "
                        "shows the right one")},
               line);
    } else if (file->second.remade) {
      // pinfold's plugin reads the numbers anew for each step.
      node.add({Code::file_remade,
                message("{} has other numbers than earlier in this run of slurmd, so task/cgroup "
                        "fences the old ones and leaves it open",
                        device.path),
                message("restart slurmd"), error_if(!node.configured.has_task_plugin("task/cgroup_pinfold"))},
               line);
    }
  }
}

// With no device there to go by, all that shows is a Cores= that no device could have.
void check_straddling(CheckContext& node, unsigned record) {
  const GresLine& gres = node.configured.gres[record];
  const Machine& machine = node.registered;
  const CpuSet cpus = machine.cpus_of(gres.cores);
  const CpuSet packages = machine.topology().packages_of(cpus);
  const bool on_one_package = std::ranges::count(machine.topology().packages, packages) > 0;
  const bool is_located = std::ranges::any_of(node.devices, [&](const GresDevice& device) {
    return device.record == record && !device.location.cpus.empty();
  });
  if (is_located || gres.cores.empty() || on_one_package) return;
  if (machine.cores_of(packages) == gres.cores) return;
  node.add({Code::wrong_cores,
            message("Cores={} straddles sockets, so some jobs get remote cores. Which socket the "
                    "device is on is unknown, as the topology does not have it",
                    gres.cores.list()),
            message("run 'pinfold map --gres' on the node"), Severity::warning},
           gres.line);
}

// A wrong node line is more than a warning where Slurm rejects a Cores= on account of it.
void weigh_wrong_shape(CheckContext& node) {
  const bool rejects_cores = std::ranges::any_of(node.configured.gres, [&](const GresLine& line) {
    return !slurm_takes_cores(node.registered, node.config.release, line.cores);
  });
  for (Finding& finding : node.result.findings) {
    if (rejects_cores && finding.code == Code::wrong_geometry) finding.severity = Severity::error;
  }
}

void check_cores(CheckContext& node) {
  weigh_wrong_shape(node);
  if (node.has_wrong_shape() || node.has_found(Code::sockets_redrawn)) return node.skip("Cores=");
  const ConfiguredNode& configured = node.configured;
  std::vector<GresDevice> written = node.devices;
  std::erase_if(written, [&](const GresDevice& device) {
    return device.record == kNoRecord || configured.gres[device.record].cores.empty();
  });
  std::set<unsigned> reported;
  for (Finding& finding :
       check_gres_cores(node.registered, node.config.release, written, node.facts.topology_only)) {
    const unsigned record = *finding.record;
    reported.insert(record);
    const Rewrite rewrite{configured.gres[record].line,
                          corrected_gres_line(configured, node.registered, record, node.devices)};
    if (configured.autodetects && configured.gres[record].name == "gpu") finding.remedy = take_out("Cores");
    node.add_with_rewrites(std::move(finding), {rewrite});
  }
  for (unsigned record = 0; node.facts.topology_only && record < configured.gres.size(); ++record) {
    if (!reported.contains(record)) check_straddling(node, record);
  }
}

// slurmctld gives each GPU cores of its own from its Cores=.
void check_restricted_cores(CheckContext& node) {
  const ConfiguredNode& configured = node.configured;
  const std::uint64_t each = configured.node_line.number("RestrictedCoresPerGPU").value_or(0);
  if (each == 0 || configured.autodetects) return;
  CoreSet taken = node.config.reservation.cores(node.machine);
  bool has_cores = false;
  bool has_enough = true;
  for (const GresLine& line : configured.gres) {
    if (line.name != "gpu" || line.cores.empty()) continue;
    has_cores = true;
    std::uint64_t wanted = each * line.count();
    for (const Core core : line.cores - taken) {
      if (wanted == 0) break;
      taken.add(core);
      --wanted;
    }
    has_enough = has_enough && wanted == 0;
  }
  if (has_cores && has_enough) return;
  const Line& source = configured.node_line.source("RestrictedCoresPerGPU");
  if (!has_cores && slurmctld_records_lines(configured, "gpu")) {
    return node.add({Code::bad_reservation,
                     message("no GPU has Cores= in gres.conf, so Slurm ignores RestrictedCoresPerGPU="),
                     message("run 'pinfold map --gres' on the node"), Severity::warning},
                    source);
  }
  node.add(
      {Code::bad_reservation,
       message("RestrictedCoresPerGPU={} is more than Cores= in gres.conf leaves for each GPU, so slurmctld "
               "marks the node invalid",
               each),
       message("reserve fewer cores")},
      source);
}

// The type of a MIG instance has its size in it, as in a100_1g.5gb.
bool names_mig_instances(const ConfiguredNode& configured) {
  const auto is_mig = [](const DeclaredGres& item) { return item.type.find("g.") != std::string::npos; };
  return std::ranges::any_of(configured.declared_gres, is_mig) ||
         std::ranges::any_of(configured.gres, [](const GresLine& line) { return line.multiple_files; });
}

void report_missing_gpus(CheckContext& node, std::uint64_t declared, std::uint64_t present) {
  const bool counts_partitions = node.facts.detected && node.facts.detected->present;
  if (!counts_partitions && present > 0 &&
      (declared % present == 0 || names_mig_instances(node.configured))) {
    return node.add_on_node_line(
        {Code::gpus_partitioned,
         message("the line has {} GPUs and the machine has {}, which is right only if they are partitioned",
                 declared, present),
         message("run 'pinfold check' on the node"), Severity::advice});
  }
  node.leave_open({Code::gpu_unlisted, Code::file_no_device, Code::file_remade});
  node.add_on_node_line(
      {Code::gpu_missing,
       message("the line has {} GPUs and the machine has {}, so jobs fail or the node is invalid", declared,
               present),
       message("look for the GPU with lspci and dmesg, or correct Gres=")});
}

void check_detected_gpus(CheckContext& node, std::uint64_t declared, std::optional<std::uint64_t> present) {
  const auto& detected = node.facts.detected;
  const bool from_slurmd = detected && detected->from_slurmd;
  if (present > declared) {
    Finding finding{Code::gpu_unlisted,
                    message("the machine has {} GPUs and the line has {}, so every job can open the rest",
                            *present, declared),
                    message("count them all in Gres="), severity_of_open_gpu(node)};
    const auto& items = node.configured.declared_gres;
    if (items.size() == 1 && items.front().name == "gpu") {
      finding.remedy = Setting{"Gres", formatted("{}:{}", items.front().kind(), *present)};
    }
    // A topology does not say which of its GPUs the library of AutoDetect knows.
    if (!detected) finding.severity = Severity::warning;
    return node.add_on_node_line(finding);
  }
  if (from_slurmd && count_gres(detected->devices) < declared) {
    node.add_on_node_line(
        {Code::gres_count,
         message("the line has {} GPUs and slurmd found {} of their types at its start, so the "
                 "node is invalid",
                 declared, count_gres(detected->devices)),
         message("write the types that slurmd logs for its GPUs, and restart it")});
  }
  const auto has_type = [](const DeclaredGres& item) { return item.name == "gpu" && !item.type.empty(); };
  if (!from_slurmd && std::ranges::any_of(node.configured.declared_gres, has_type))
    node.skip("the types of the GPUs");
}

void check_listed_gpus(CheckContext& node) {
  const HostFacts& facts = node.facts;
  const Line& end = node.configured.gres_end;
  const Remedy list_them = message("list them in gres.conf, as 'pinfold map --gres' shows");
  std::uint64_t listed = 0;
  for (const GresLine& line : node.configured.gres) listed += line.name == "gpu" ? line.count() : 0;
  if (facts.topology_only && listed < facts.gpus.size()) {
    return node.add({Code::gpu_unlisted,
                     message("the machine has {} GPUs and gres.conf lists {}, so every job can open the rest",
                             facts.gpus.size(), listed),
                     list_them, severity_of_open_gpu(node)},
                    end);
  }
  if (facts.topology_only && listed > facts.gpus.size()) return;  // which file is which is unknown

  const std::vector<PciGpu> unlisted = unlisted_gpus(facts.gpus, node.devices);
  // A GPU whose file has vanished is listed all the same.
  const auto missing_files =
      static_cast<std::size_t>(std::ranges::count_if(node.devices, [](const GresDevice& device) {
        return device.name == "gpu" && device.id == DeviceId{};
      }));
  if (node.has_found(Code::file_no_device) && unlisted.size() <= missing_files)
    return node.leave_open({Code::gpu_unlisted});
  for (Finding& finding : check_open_gpus(unlisted, {})) {
    finding.severity = severity_of_open_gpu(node);
    node.add(std::move(finding), end);
  }
  std::vector<std::string> open;
  for (const PciGpu& gpu : open_gpu_files(facts, node.devices)) {
    const auto is_this = [&](const PciGpu& other) { return other.location.pci == gpu.location.pci; };
    if (std::ranges::none_of(unlisted, is_this)) open.push_back(gpu.file);
  }
  if (open.empty()) return;
  node.add({Code::gpu_unlisted,
            message("gres.conf lists other files of the GPUs than {}, through which every job can "
                    "compute on them",
                    compress_hosts(open)),
            list_them, error_if(node.config.cgroup.constrain_devices)},
           end);
}

void check_gpu_count(CheckContext& node) {
  const ConfiguredNode& configured = node.configured;
  const std::uint64_t declared = configured.declared_count("gpu");
  const auto present = gpus_present(node);
  if (!present && declared > 0)
    node.skip("how many GPUs there are, and where", {Code::gpu_missing, Code::gpu_unlisted});
  // On a live node, each file of gres.conf is looked at instead.
  const bool is_counted =
      configured.autodetects || (node.facts.topology_only && !node.has_found(Code::gres_count));
  if (is_counted && present && *present < declared) {
    report_missing_gpus(node, declared, *present);
  } else if (configured.autodetects) {
    check_detected_gpus(node, declared, present);
  }
}

}  // namespace

std::optional<std::uint64_t> gpus_present(const CheckContext& node) {
  const HostFacts& facts = node.facts;
  if (node.configured.autodetects && facts.detected) {
    if (!facts.detected->present) return std::nullopt;
    // Slurm adds the GPUs of gres.conf that it does not detect.
    std::uint64_t count = *facts.detected->present;
    for (const GresLine& line : node.configured.gres) {
      const auto is_detected = [&](const std::string& path) {
        return std::ranges::count(facts.detected->devices, path, &GresDevice::path) > 0;
      };
      if (line.name == "gpu" && std::ranges::none_of(line.files, is_detected)) count += line.count();
    }
    return count;
  }
  // A topology may have been written without its PCI devices.
  if (facts.gpus.empty()) return std::nullopt;
  std::uint64_t count = 0;
  for (const PciGpu& gpu : facts.gpus) count += 1 + gpu.partition_files.size();
  return count;
}

void check_devices(CheckContext& node) {
  if (node.configured.autodetects || node.facts.topology_only) check_gpu_count(node);
  check_device_files(node);
  check_cores(node);
  check_restricted_cores(node);
  if (!node.configured.autodetects) check_listed_gpus(node);
}

}  // namespace pinfold
