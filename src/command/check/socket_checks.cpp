// Compares the sockets that Slurm counts with the node line and with the GPUs. From 24.11 a GRES must be
// beside whole sockets, and SlurmdParameters can make the sockets smaller.
#include "command/check/context.h"

namespace pinfold {
namespace {

// Finds a Cores= that fits the node line's sockets, but not those that slurmd reports to slurmctld.
void check_redrawn_sockets(CheckContext& node) {
  const Geometry& line = node.machine.geometry();
  const Geometry& reported = node.registered.geometry();
  const bool breaks_cores = std::ranges::any_of(node.devices, [&](const GresDevice& device) {
    return slurm_takes_cores(node.machine, node.release, device.cores) &&
           !slurm_takes_cores(node.registered, node.release, device.cores);
  });
  if (!breaks_cores) return;
  const Finding finding{
      Code::sockets_redrawn,
      message("the line has {} sockets and slurmd reports the {} that it finds, so Cores= is not "
              "whole sockets and slurmctld marks the node invalid",
              line.sockets, reported.sockets),
      node_line_settings(reported)};
  for (const SocketChoice& choice : socket_choices(node)) {
    if (choice.parameter == nullptr || choice.machine.geometry().sockets != line.sockets) continue;
    return add_with_slurmd_parameter(node, finding, choice.parameter);
  }
  node.add_on_node_line(finding);
}

void check_detected_cores(CheckContext& node) {
  if (!node.configured.autodetects || !node.configured.declares_gpus()) return;
  if (!node.release.gres_needs_whole_sockets) return;
  const auto& detected = node.facts.detected;
  const bool is_known = detected && detected->from_slurmd;
  std::vector<CoreSet> beside;
  if (is_known) {
    for (const GresDevice& device : detected->devices) beside.push_back(device.cores);
  } else {
    for (const PciGpu& gpu : node.facts.gpus) beside.push_back(node.registered.cores_of(gpu.location.cpus));
  }
  const auto split = std::ranges::find_if(
      beside, [&](const CoreSet& cores) { return !slurm_takes_cores(node.registered, node.release, cores); });
  if (split == beside.end()) return;

  Finding finding{
      Code::autodetect_splits_socket,
      message("a GPU is beside cores {}, which is not one whole socket, so slurmctld marks the node "
              "invalid if AutoDetect reports the same",
              split->list()),
      message("turn AutoDetect off, and list the GPUs as 'pinfold map --gres' then shows"),
      error_if(is_known)};
  for (const SocketChoice& choice : socket_choices(node)) {
    if (!gpus_match_sockets(node, choice.machine)) continue;
    const Settings settings = node_line_settings(choice.machine.geometry());
    if (choice.parameter != nullptr)
      return add_with_slurmd_parameter(node, finding, choice.parameter, settings);
    finding.remedy = settings;
    return node.add_on_node_line(finding);
  }
  node.add(finding, node.configured.autodetect_line);
}

void check_without_hwloc(CheckContext& node) {
  for (const char* parameter : {"l3cache_as_socket", "numa_node_as_socket"}) {
    if (node.facts.slurmd_has_hwloc != false || !node.configured.has_slurmd_parameter(parameter)) continue;
    node.add(
        {Code::slurm_without_hwloc, message("slurmd was built without hwloc, so it ignores {}", parameter),
         message("build Slurm with hwloc"), Severity::warning},
        node.configured.slurm.line("SlurmdParameters"));
  }
}

}  // namespace

std::vector<SocketChoice> socket_choices(const CheckContext& node) {
  std::vector<SocketChoice> choices;
  Numbering numbering = node.config.numbering;
  const auto add_if_even = [&](const char* parameter, Topology topology) {
    Geometry geometry = topology.detected();
    if (geometry.cores() != topology.core_count()) return;
    if (node.config.geometry.cpus == geometry.cores()) geometry.cpus = geometry.cores();
    choices.push_back({parameter, Machine(std::move(topology), geometry, numbering)});
  };
  const Topology& present = node.machine.topology();
  if (present.sockets != node.registered.geometry().sockets) add_if_even(nullptr, present);
  if (numbering.socket == Numbering::Socket::l3_cache || node.facts.slurmd_has_hwloc == false) return choices;
  for (const auto& [parameter, socket] : {std::pair("numa_node_as_socket", Numbering::Socket::numa_node),
                                          std::pair("l3cache_as_socket", Numbering::Socket::l3_cache)}) {
    numbering.socket = socket;
    Topology topology = node.target.hwloc.topology(numbering);
    if (topology.sockets > present.sockets) add_if_even(parameter, std::move(topology));
  }
  return choices;
}

bool gpus_match_sockets(const CheckContext& node, const Machine& machine) {
  return std::ranges::all_of(node.facts.gpus, [&](const PciGpu& gpu) {
    const CoreSet cores = machine.cores_of(gpu.location.cpus);
    return cores == machine.whole_sockets(cores) && slurm_takes_cores(machine, node.release, cores);
  });
}

void add_with_slurmd_parameter(CheckContext& node, Finding finding, const char* parameter,
                               Settings settings) {
  const ConfiguredNode& configured = node.configured;
  const auto added_to = [&](const std::string& list) {
    std::vector<std::string_view> parameters = split(list, ",");
    // Slurm takes only one way to count sockets.
    if (same_ignoring_case(parameter, "l3cache_as_socket")) {
      std::erase_if(parameters,
                    [](std::string_view each) { return same_ignoring_case(each, "numa_node_as_socket"); });
    }
    parameters.emplace_back(parameter);
    return join(parameters, ",");
  };
  if (node.release_has(Vocabulary::node_keys, "Parameters")) {
    settings.insert(settings.begin(),
                    {"Parameters", added_to(configured.node_line.find("Parameters").value_or(""))});
    finding.remedy = settings;
    return node.add_on_node_line(std::move(finding));
  }
  const Setting parameters{"SlurmdParameters", added_to(configured.slurm.value("SlurmdParameters"))};
  const Line& line = configured.slurm.line(parameters.key);
  if (configured.dynamic || !has_one_node(*configured.cluster)) {
    finding.remedy = message("write SlurmdParameters={}, once every node's line fits it{}", parameters.value,
                             settings.empty() ? "" : ", and give this node " + settings_text(settings));
    return node.add(std::move(finding), line);
  }
  finding.remedy = parameters;
  Edits edits{set_key(configured.slurm, parameters)};
  if (!settings.empty()) edits.push_back(set_for_node(configured, settings).at(0));
  node.add(std::move(finding), line, std::move(edits));
}

// slurmctld reads Cores= only when a node first registers. It shows just the sockets, so this compares those.
void check_stale_cores(CheckContext& node) {
  const auto& slurmctld = node.facts.slurmctld;
  if (!slurmctld || !slurmctld->gpu_sockets || node.configured.autodetects || node.has_wrong_shape()) return;
  const auto is_cause = [](const Finding& finding) {
    return finding.record || finding.severity == Severity::error;
  };
  const GresLines lines = lines_named(node.configured, "gpu");
  if (lines.empty() || std::ranges::any_of(node.result.findings, is_cause)) return;
  const Geometry& geometry = slurmctld->geometry;
  IdSet<unsigned> sockets;
  for (const GresLine* line : lines) {
    if (line->cores.empty() != lines.front()->cores.empty()) return;
    for (const Core core : line->cores) sockets.add(number(core) / geometry.cores_per_socket);
  }
  if (sockets == *slurmctld->gpu_sockets) return;
  const auto place = [](const IdSet<unsigned>& some) {
    return some.empty() ? "no socket" : numbered("socket", some);
  };
  const Remedy remedy = node.release.reconfigures_in_place
                            ? message(
                                  "restart slurmd and then slurmctld. In this release of Slurm, 'scontrol "
                                  "reconfigure' is not enough")
                            : message("run 'scontrol reconfigure'");
  node.add({Code::stale_cores,
            message("gres.conf ties the GPUs to {} and slurmctld still to {}, so the change has no effect",
                    place(sockets), place(*slurmctld->gpu_sockets)),
            remedy, Severity::warning},
           lines.front()->line);
}

void check_sockets(CheckContext& node) {
  check_without_hwloc(node);
  if (node.has_wrong_shape()) return;
  check_redrawn_sockets(node);
  if (!node.has_found(Code::sockets_redrawn)) check_detected_cores(node);
}

}  // namespace pinfold
