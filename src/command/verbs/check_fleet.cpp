// pinfold check, for many nodes
#include "command/fleet/edit_trial.h"
#include "command/slurmconf/release.h"
#include "command/verbs/finding_output.h"
#include "command/verbs/verbs.h"

namespace pinfold {
namespace {

// `sources.node` lists the nodes, or is empty for all. Their hardware is that of `sources`, or else of the
// folder, which may be empty. Nothing of this machine is consulted.
FleetResult check_fleet(const Sources& sources, const std::string& hardware_folder,
                        const WaiverOptions& waivers) {
  std::optional<TargetNode> machine;
  if (!sources.live()) machine = load_hardware(sources);
  const bool has_captured_config = machine && !machine->slurm_conf.empty() && sources.conf.empty();
  const std::string slurm_conf =
      has_captured_config ? machine->slurm_conf : find_slurm_conf(sources, std::nullopt);
  ConfigFiles files = has_captured_config ? machine->files : config_files_on_disk(sources, slurm_conf);

  unsigned release = machine ? machine->release : pinfold_built_for();
  if (!sources.release.empty()) release = parse_release(sources.release);
  const auto cluster = Cluster::read(files, slurm_conf, pinfold_release_of(release));
  const Waivers waived(waivers, files, slurm_conf);
  const NodeSelection selection{sources.node, hardware_folder, machine ? &*machine : nullptr};
  FleetResult result = check_nodes(*cluster, selection, waived);
  try_edits(result, {files, slurm_conf, cluster->release(), waived}, selection);
  result.included_from_elsewhere = files.paths_from_elsewhere();
  return result;
}

Json fleet_findings_json(const std::vector<FleetFinding>& findings) {
  Json list = Json::array();
  for (const auto& [finding, nodes, lines] : findings) {
    Json json = finding_json(finding);
    json["nodes"] = nodes;
    for (const auto& [file, numbers] : lines)
      json["lines"].push_back({{"file", file}, {"numbers", numbers.list()}});
    list.push_back(std::move(json));
  }
  return list;
}

Json fleet_json(const FleetResult& result) {
  Json gaps = Json::array();
  for (const Gap& gap : result.gaps) gaps.push_back({{"nodes", gap.nodes}, {"not_checked", gap.not_checked}});
  return {{"release", series_text(result.release)},
          {"node_count", result.node_count},
          {"kind_count", result.kind_count},
          {"findings", fleet_findings_json(result.findings)},
          {"advice", fleet_findings_json(result.advice)},
          {"ignored", fleet_findings_json(result.ignored)},
          {"not_checked", unknown_of_release(result.release)},
          {"with_hardware", gaps},
          {"without_hardware", result.without_hardware},
          {"unused_hardware", result.unused_hardware},
          {"included_from_elsewhere", result.included_from_elsewhere}};
}

void print_fleet_finding(const FleetFinding& merged) {
  print_finding(merged.finding, merged.nodes);
  std::vector<std::string> places;
  std::size_t count = 0;
  for (const auto& [file, numbers] : merged.lines) {
    places.push_back(formatted("{}:{}", file, numbers.list()));
    count += numbers.size();
  }
  if (count > 1) print_line("  on each of: " + join(places, " "));
  print_remedy(merged.finding);
}

void print_fleet(const FleetResult& result) {
  for (const FleetFinding& finding : result.findings) print_fleet_finding(finding);
  for (const FleetFinding& advice : result.advice) print_fleet_finding(advice);
  for (const auto& [nodes, not_checked] : result.gaps) {
    print_line(message("{}: compared with hardware (not checked: {})", nodes, join(not_checked, "; ")));
  }
  for (const std::string& nodes : result.without_hardware) {
    print_line(message("{}: no hardware for this kind, so only its config was checked", nodes));
  }
  for (const std::string& path : result.unused_hardware) {
    print_line(message("{} is for no node of the config: name it after one", path), Tint::yellow);
  }
  for (const std::string& path : result.included_from_elsewhere) {
    print_line(message("{} was read from this machine. For a checkout, see --include-root", path),
               Tint::yellow);
  }
  for (const std::string& what : unknown_of_release(result.release)) {
    print_line(message("not checked on any node: {}", what), Tint::yellow);
  }
  const std::string ignored = result.ignored.empty() ? "" : formatted(", {} ignored", result.ignored.size());
  print_line(message("{} node(s) of {} kind(s), for Slurm {}: {} finding(s){}", result.node_count,
                     result.kind_count, series_text(result.release), result.findings.size(), ignored),
             Tint::bold);
}

}  // namespace

ExitStatus run_fleet_check(const Arguments& arguments) {
  const CheckOptions& options = arguments.check;
  if (options.node_faults || options.brief) {
    throw Error("--node-faults and --brief are for one node: run them on each, as with clush");
  }
  const FleetResult result = check_fleet(arguments.sources, options.hardware, options.waivers);
  if (arguments.json) {
    print_json(fleet_json(result));
  } else {
    print_fleet(result);
  }
  return result.findings.empty() ? kClean : kFindings;
}

}  // namespace pinfold
