// Compares the files of gres.conf, and the GPUs that AutoDetect finds, with the machine's devices.
#include <set>

#include "command/check/context.h"
#include "command/target/gres_lines.h"
#include "command/target/guessed_locations.h"
#include "model/locality.h"

namespace pinfold {
namespace {

const Line& line_of(const ConfiguredNode& configured, unsigned record) {
  return record == kNoRecord ? configured.autodetect_line : configured.gres.at(record).line;
}

// A GPU that every job can open is an error only if the config asks for GPUs to be fenced.
Severity severity_of_open_gpu(const CheckContext& node) {
  return error_if(node.config.cgroup.constrain_devices && node.configured.declares_gpus());
}

void check_device_files(CheckContext& node) {
  if (node.facts.topology_only) return node.skip("device files");
  for (const GresDevice& device : node.devices) {
    const auto file = node.facts.files.find(device.path);
    if (file == node.facts.files.end()) continue;
    if (device.record == kNoRecord && node.has_found(Code::gpu_missing)) continue;
    const Line& line = line_of(node.configured, device.record);
    if (!file->second.id) {
      node.cannot_rule_out({Code::file_no_gpu, Code::file_remade});
      node.add(
          {Code::file_no_device,
           message("{} is missing or is not a device, so nothing fences the device that was meant",
                   device.path),
           message("see with dmesg that the device's driver is loaded. If the path is wrong, 'pinfold map "
                   "--gres' shows the right one")},
          line);
    } else if (device.name == "gpu" && device.location.pci.empty() && device.record != kNoRecord) {
      node.cannot_rule_out({Code::file_remade});
      node.add({Code::file_no_gpu,
                message("{} belongs to no GPU, so the fence is around the wrong device", device.path),
                message("look for the GPU with lspci and dmesg. If the path is wrong, 'pinfold map --gres' "
                        "shows the right one")},
               line);
    } else if (file->second.remade) {
      // Only a warning under pinfold's plugin, which reads the numbers again for each step.
      node.add({Code::file_remade,
                message("{} has other numbers than earlier in this run of slurmd, so task/cgroup "
                        "fences the old ones and leaves it open",
                        device.path),
                message("restart slurmd"), error_if(!node.configured.has_task_plugin(kPinfoldPlugin))},
               line);
    }
  }
}

// The topology does not have this line's devices. But a Cores= that has only parts of several packages is
// wrong for any device.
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

// Whether the right Cores= for this line rests on a guess at which file is which device.
bool is_guess(const CheckContext& node, unsigned record) {
  if (!node.facts.topology_only) return false;
  const Machine& machine = node.registered;
  return std::ranges::any_of(node.devices, [&](const GresDevice& device) {
    if (device.record != record || node.facts.files.contains(device.path)) return false;
    const CoreSet right = cores_to_write(machine, node.release, device);
    const bool only_widens =
        device.cores.within(machine.all_cores()) && right == machine.whole_sockets(device.cores);
    const auto is_there = [&](const PciGpu& gpu) {
      return gpu.location.cpus == device.location.cpus || right_cores(machine, gpu.location.cpus) == right;
    };
    const bool all_are_there =
        device.name == "gpu" && !node.facts.gpus.empty() && std::ranges::all_of(node.facts.gpus, is_there);
    return !only_widens && !all_are_there;
  });
}

// Adds the finding with an edit that writes the right Cores=, unless that would rest on a guess.
void add_with_right_cores(CheckContext& node, Finding finding) {
  const unsigned record = finding.record.value();
  const GresLine& gres = node.configured.gres[record];
  if (node.configured.autodetects && gres.name == "gpu") {
    finding.remedy = take_out("Cores");
  } else if (finding.remedy.settings.empty()) {
    return node.add(std::move(finding), gres.line);
  } else if (is_guess(node, record)) {
    finding.remedy = message(
        "run 'pinfold map --gres' on the node, since the topology does not say where these files are. A "
        "guess is {}",
        finding.remedy.text());
    return node.add(std::move(finding), gres.line);
  }
  const std::vector<Line> right = corrected_gres_line(node.configured, node.registered, record, node.devices);
  node.add_with_rewrites(std::move(finding), {{gres.line, right}});
}

void check_cores(CheckContext& node) {
  if (node.has_wrong_shape() || node.has_found(Code::sockets_redrawn)) return node.skip("Cores=");
  const ConfiguredNode& configured = node.configured;
  std::vector<GresDevice> written = node.devices;
  std::erase_if(written, [&](const GresDevice& device) {
    return device.record == kNoRecord || configured.gres[device.record].cores.empty();
  });
  std::set<unsigned> reported;
  const auto is_unnamed = [&](const GresDevice& device) { return !node.facts.files.contains(device.path); };
  const bool guessed = node.facts.topology_only && std::ranges::any_of(written, is_unnamed);
  for (Finding& finding : check_gres_cores(node.registered, node.release, written, guessed)) {
    reported.insert(finding.record.value());
    add_with_right_cores(node, std::move(finding));
  }
  for (unsigned record = 0; node.facts.topology_only && record < configured.gres.size(); ++record) {
    if (!reported.contains(record)) check_straddling(node, record);
  }
}

// slurmctld sets RestrictedCoresPerGPU cores aside for each GPU, out of its Cores=. No two GPUs share those.
void check_restricted_cores(CheckContext& node) {
  const ConfiguredNode& configured = node.configured;
  const std::uint64_t each = configured.node_line.number("RestrictedCoresPerGPU").value_or(0);
  if (each == 0 || configured.autodetects || node.has_found(Code::cpus_offline)) return;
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
  const bool counts_partitions =
      (node.facts.detected && node.facts.detected->present) ||
      std::ranges::any_of(gpus_in(node.target.hwloc), &TopologyGpu::shows_partitions);
  if (!counts_partitions && present > 0 &&
      (declared % present == 0 || names_mig_instances(node.configured))) {
    return node.add_on_node_line(
        {Code::gpus_partitioned,
         message("the line has {} GPUs and the machine has {}, which is right only if they are partitioned",
                 declared, present),
         message("run 'pinfold check' on the node"), Severity::advice});
  }
  node.cannot_rule_out({Code::gpu_unlisted, Code::file_no_device, Code::file_remade});
  node.add_on_node_line(
      {Code::gpu_missing,
       message("the line has {} GPUs and the machine has {}, so jobs fail or the node is invalid", declared,
               present),
       message("look for the GPU with lspci and dmesg, or correct Gres=")});
}

// The type that AutoDetect will give each GPU. Empty unless all are known, which they are not for AMD's GPUs
// or under MIG.
std::vector<std::string> detected_types(const CheckContext& node) {
  if (!is_any(node.configured.autodetect, {"nvml", "nvidia"}) || names_mig_instances(node.configured))
    return {};
  std::vector<std::string> types;
  for (const TopologyGpu& gpu : gpus_in(node.target.hwloc)) {
    if (gpu.model.empty()) return {};
    std::ranges::replace(types.emplace_back(lower(gpu.model)), ' ', '_');
  }
  return types;
}

// Slurm matches a type in Gres= if it is a substring of the detected type.
std::uint64_t count_of_type(const std::vector<std::string>& types, const DeclaredGres& item) {
  const auto has_it = [&](const std::string& type) {
    return type.find(lower(item.type)) != std::string::npos;
  };
  return static_cast<std::uint64_t>(std::ranges::count_if(types, has_it));
}

// A GPU whose file is listed in gres.conf has the Type= of that line.
void check_detected_types(CheckContext& node) {
  const std::vector<std::string> types = detected_types(node);
  for (const DeclaredGres& item : node.configured.declared_gres) {
    if (item.name != "gpu" || item.type.empty()) continue;
    if (types.empty()) return node.skip("the types of the GPUs");
    std::uint64_t found = count_of_type(types, item);
    for (const GresLine& line : node.configured.gres) found += draws_on(item, line) ? line.count() : 0;
    if (found >= item.count) continue;
    return node.add_on_node_line(
        {Code::gres_count,
         message("the line has {} of GRES {} and AutoDetect will find {}, so the node is invalid", item.count,
                 item.name_and_type(), found),
         message("write a type that is a part of the GPUs' names, which are {}",
                 join(std::set(types.begin(), types.end()), ", "))});
  }
}

void check_detected_gpus(CheckContext& node, std::uint64_t declared, std::optional<std::uint64_t> present) {
  const auto& detected = node.facts.detected;
  const bool from_slurmd = detected && detected->from_slurmd;
  if (node.has_found(Code::gres_count)) return node.cannot_rule_out({Code::gpu_unlisted});
  if (present > declared) {
    // There is no edit, since the site may leave out a GPU that is faulty or that drives a display.
    Finding finding{
        Code::gpu_unlisted,
        message("the machine has {} GPUs and the line has {}, so every job can open the rest", *present,
                declared),
        message("count all {} in Gres=, or bind those that no job should have to vfio-pci", *present),
        severity_of_open_gpu(node)};
    // Only a warning for a topology, which does not say which of its GPUs AutoDetect would find.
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
  if (!from_slurmd) check_detected_types(node);
}

// An MI300 has eight render nodes in a row. If the topology does not name them, this counts how many such
// rows gres.conf touches, and compares that with the number of GPUs.
bool lists_too_few_mi300s(const CheckContext& node) {
  const std::vector<TopologyGpu> gpus = gpus_in(node.target.hwloc);
  const auto is_unnamed_mi300 = [](const TopologyGpu& gpu) {
    return gpu.is_mi300 && gpu.named_files.empty();
  };
  if (!node.facts.topology_only || !std::ranges::all_of(gpus, is_unnamed_mi300)) return false;
  std::set<unsigned> listed;
  for (const GresDevice& device : node.devices) {
    if (const auto minor = render_node_number(device.path)) listed.insert(*minor / kRenderNodesOfMi300);
  }
  return !listed.empty() && listed.size() < gpus.size();
}

void check_listed_gpus(CheckContext& node) {
  const HostFacts& facts = node.facts;
  const Line& end = node.configured.gres_end;
  const Remedy list_them = message("list them in gres.conf, as 'pinfold map --gres' shows");
  std::uint64_t listed = 0;
  for (const GresLine& line : node.configured.gres) listed += line.name == "gpu" ? line.count() : 0;
  if (lists_too_few_mi300s(node)) {
    return node.add({Code::gpu_unlisted,
                     message("an MI300 has eight render nodes, so the files of gres.conf are most likely not "
                             "those of all {} GPUs",
                             facts.gpus.size()),
                     list_them, Severity::warning},
                    end);
  }
  const std::uint64_t present = gpus_present(node).value_or(0);
  if (facts.topology_only && listed < present) {
    return node.add({Code::gpu_unlisted,
                     message("the machine has {} GPUs and gres.conf lists {}, so every job can open the rest",
                             present, listed),
                     list_them, severity_of_open_gpu(node)},
                    end);
  }
  if (facts.topology_only && listed > present) return;  // which file is which is unknown

  const std::vector<PciGpu> unlisted = unlisted_gpus(facts.gpus, node.devices);
  // A GPU whose file has vanished looks unlisted, but it already has a finding.
  const auto missing_files =
      static_cast<std::size_t>(std::ranges::count_if(node.devices, [](const GresDevice& device) {
        return device.name == "gpu" && device.id == DeviceId{};
      }));
  if (node.has_found(Code::file_no_device) && unlisted.size() <= missing_files)
    return node.cannot_rule_out({Code::gpu_unlisted});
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
  // On a live node without AutoDetect, check_device_files finds a missing GPU by its file.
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
