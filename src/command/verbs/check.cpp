// pinfold check, for one node
#include "command/check/node_faults.h"
#include "command/fleet/edit_trial.h"
#include "command/verbs/finding_output.h"
#include "command/verbs/verbs.h"

namespace pinfold {
namespace {

Json findings_json(const Findings& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) list.push_back(finding_json(finding));
  return list;
}

Json check_json(const CheckResult& result, const NodeHealth& health) {
  return {{"node", result.node},
          {"findings", findings_json(result.findings)},
          {"advice", findings_json(result.advice)},
          {"ignored", findings_json(result.ignored)},
          {"not_checked", result.not_checked},
          {"drained", health.drained},
          {"resumed", health.resumed},
          {"not_drained", health.not_drained}};
}

// What follows the number of findings.
std::string summary_remarks(const CheckResult& result) {
  std::string more;
  if (!result.ignored.empty()) more += formatted(", {} ignored", result.ignored.size());
  if (!result.not_checked.empty()) more += formatted(" (not checked: {})", join(result.not_checked, "; "));
  return more;
}

void print_check(const CheckResult& result, const NodeHealth& health) {
  for (const Findings* list : {&result.findings, &result.advice}) {
    for (const Finding& finding : *list) {
      print_finding(finding);
      print_remedy(finding);
    }
  }
  for (const std::string& why : health.not_drained) print_line(why, Tint::yellow);
  if (health.fault && !health.is_confirmed)
    print_line(message("not ready to be resumed: {}", *health.fault), Tint::yellow);
  if (health.drained)
    print_line(message("drained {}; resume it once this is fixed", result.node), Tint::yellow);
  if (health.resumed) print_line(message("resumed {}, as its fault is gone", result.node), Tint::green);
  print_line(message("{}: {} finding(s){}", result.node, result.findings.size(), summary_remarks(result)),
             Tint::bold);
}

// Leaves out the node's name, its line numbers and its figures, so that like nodes print the same.
void print_brief(const CheckResult& result) {
  std::set<std::pair<Severity, Code>> kinds;
  for (const Finding& finding : result.findings) kinds.emplace(finding.severity, finding.code);
  for (const auto& [severity, code] : kinds) {
    print_line(formatted("{}: {} [{}]", severity_name(severity), explanation_of(code).cause, code_name(code)),
               tint_of(severity));
  }
  print_line(message("{} kind(s) of finding{}", kinds.size(), summary_remarks(result)), Tint::bold);
}

// For a health checker that drains the node itself.
ExitStatus print_node_fault(const CheckResult& result, const NodeHealth& health, bool as_json) {
  for (const std::string& why : health.not_drained) print_to(stderr, "{}\n", why);
  if (as_json) {
    Json json = check_json(result, health);
    json["node_fault"] = or_null(health.fault);
    print_json(json);
  } else if (health.fault) {
    print_line(*health.fault);
  }
  return health.fault ? kFindings : kClean;
}

}  // namespace

ExitStatus run_check(const Arguments& arguments) {
  const CheckOptions& options = arguments.check;
  const bool lists_nodes = arguments.sources.node.find_first_of("[,") != std::string::npos;
  if (lists_nodes || options.all || !options.hardware.empty()) return run_fleet_check(arguments);
  // With --no-drain, slurmctld is not asked. No node fault depends on it, and a health checker has little
  // time.
  TargetNode target =
      options.no_drain ? load_target(arguments.sources, true) : load_target_with_slurmctld(arguments.sources);
  const ConfiguredNode& configured = target.configured.value();
  CheckResult result = check(target);
  const Waivers waivers(options.waivers, target.files, target.slurm_conf);
  waive(result, waivers.codes_for(configured.node));
  if (arguments.sources.live()) note_device_numbers(configured, target.facts);

  NodeHealth health;
  std::exception_ptr failure;  // the findings are worth printing all the same
  try {
    if (options.node_faults) health = judge_health(target, result, waivers);
    if (options.node_faults && !options.no_drain) drain_or_resume(target, health, options.resume);
  } catch (const Error&) {
    if (arguments.json || options.no_drain) throw;
    failure = std::current_exception();
  }
  const bool shows_edits = arguments.json || !(options.brief || options.no_drain);
  if (shows_edits) try_edits(result, std::move(target), waivers);

  if (options.no_drain) return print_node_fault(result, health, arguments.json);
  if (arguments.json) {
    print_json(check_json(result, health));
  } else if (options.brief) {
    print_brief(result);
  } else {
    print_check(result, health);
  }
  if (failure) std::rethrow_exception(failure);
  return result.findings.empty() ? kClean : kFindings;
}

}  // namespace pinfold
