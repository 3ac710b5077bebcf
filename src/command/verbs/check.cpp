// pinfold check, for one node
#include <algorithm>

#include "command/check/catalog.h"
#include "command/check/node_faults.h"
#include "command/slurmctld/slurmctld.h"
#include "command/verbs/finding_output.h"
#include "command/verbs/verbs.h"

namespace pinfold {
namespace {

Json findings_json(const Findings& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) list.push_back(finding_json(finding));
  return list;
}

Json check_json(const CheckResult& result, const StateChange& change) {
  return {{"node", result.node},
          {"findings", findings_json(result.findings)},
          {"advice", findings_json(result.advice)},
          {"ignored", findings_json(result.ignored)},
          {"not_checked", result.not_checked},
          {"drained", change.drained},
          {"resumed", change.resumed}};
}

// What follows the number of findings.
std::string summary_remarks(const CheckResult& result) {
  std::string more;
  if (!result.ignored.empty()) more += formatted(", {} ignored", result.ignored.size());
  if (!result.not_checked.empty()) more += formatted(" (not checked: {})", join(result.not_checked, "; "));
  return more;
}

void print_check(const CheckResult& result, const StateChange& change) {
  for (const Findings* list : {&result.findings, &result.advice}) {
    for (const Finding& finding : *list) {
      print_finding(finding);
      print_remedy(finding);
    }
  }
  if (change.drained) {
    print_line(message("drained {}; resume it with scontrol once this is mended", result.node), Tint::yellow);
  }
  if (change.resumed) {
    print_line(message("resumed {}, as the fault that drained it is gone", result.node), Tint::green);
  }
  print_line(message("{}: {} finding(s){}", result.node, result.findings.size(), summary_remarks(result)),
             Tint::bold);
}

// Without a name, a line or a number of the node's own, so that like nodes print the same.
void print_brief(const CheckResult& result) {
  std::set<std::pair<Severity, std::string>> kinds;
  for (const Finding& finding : result.findings) kinds.emplace(finding.severity, finding.code);
  for (const auto& [severity, code] : kinds) {
    print_line(formatted("{}: {} [{}]", severity_name(severity), explanation_of(code).cause, code),
               tint_of(severity));
  }
  print_line(message("{} kind(s) of finding{}", kinds.size(), summary_remarks(result)), Tint::bold);
}

StateChange change_state(const TargetNode& target, const CheckResult& result, const CheckOptions& options) {
  if (options.node_faults) return act_on_node_faults(target, result, options.resume);
  const auto cause = std::ranges::find(result.findings, true, &Finding::drains);
  if (!options.drain || cause == result.findings.end()) return {};
  return {.drained = drain(target.slurm_conf, result.node, printable("pinfold: " + cause->text))};
}

ExitStatus print_node_fault(const ConfiguredNode& configured, const CheckResult& result, bool as_json) {
  const auto reason = report_node_fault(configured, result);
  if (as_json) {
    Json json = check_json(result, {});
    json["node_fault"] = reason ? Json(*reason) : Json(nullptr);
    print_json(json);
  } else if (reason) {
    print_line(*reason);
  }
  return reason ? kFindings : kClean;
}

bool is_for_many_nodes(const Arguments& arguments) {
  const bool lists_nodes = arguments.sources.node.find_first_of("[,") != std::string::npos;
  return lists_nodes || arguments.check.all || !arguments.check.hardware.empty();
}

}  // namespace

ExitStatus run_check(const Arguments& arguments) {
  if (is_for_many_nodes(arguments)) return run_fleet_check(arguments);
  const CheckOptions& options = arguments.check;
  // No fault of a node's own needs slurmctld, and a health checker's time is short.
  TargetNode target =
      options.no_drain ? load_target(arguments.sources, true) : load_target_with_slurmctld(arguments.sources);
  const ConfiguredNode& configured = target.configured.value();
  CheckResult result = check(target);
  if (options.node_faults)
    std::ranges::move(check_leftovers(configured), std::back_inserter(result.findings));
  waive(result, Waivers(options.waivers, target.files, target.slurm_conf).codes_for(configured.node));
  if (arguments.sources.live()) note_device_numbers(configured, target.facts);
  if (options.no_drain) return print_node_fault(configured, result, arguments.json);

  StateChange change;
  try {
    change = change_state(target, result, options);
  } catch (const Error&) {
    if (!arguments.json) print_check(result, {});
    throw;
  }
  if (arguments.json) {
    print_json(check_json(result, change));
  } else if (options.brief) {
    print_brief(result);
  } else {
    print_check(result, change);
  }
  return result.findings.empty() ? kClean : kFindings;
}

}  // namespace pinfold
