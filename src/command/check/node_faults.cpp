#include "command/check/node_faults.h"

#include <algorithm>
#include <functional>

#include "command/check/catalog.h"
#include "command/live/leftovers.h"
#include "command/live/node_notes.h"
#include "command/live/slurmctld.h"
#include "command/slurmconf/cluster.h"

namespace pinfold {
namespace {

constexpr const char* kPassedTopic = "passed";
constexpr const char* kLeftovers = "leftover-processes";
// It ends each reason, and so marks the drains that are this mode's to undo.
constexpr std::string_view kSignature = " (pinfold node-health)";

// Changes with anything in the config, or in the rules, that could make a healthy node fail a check.
std::string config_fingerprint(const Site& site) {
  std::string text = formatted("{} {}\n", PINFOLD_VERSION, site.config.release.version);
  // Other nodes may join or leave a line.
  Line own = site.node_line.line;
  for (const char* key :
       {"NodeName", "NodeHostname", "NodeAddr", "BcastAddr", "Port", "Weight", "Feature", "Features"}) {
    own = own.without(key);
  }
  text += own.text() + "\n";
  for (const Line& line : site.cluster->default_lines()) text += line.text() + "\n";
  for (const Line& line : site.gres_conf) text += line.without("NodeName").text() + "\n";
  for (const Line& line : site.cluster->cgroup_lines()) text += line.text() + "\n";
  for (const char* key :
       {"GresTypes", "PluginDir", "SchedulerParameters", "SelectType", "SelectTypeParameters",
        "SlurmctldParameters", "SlurmdParameters", "TaskPlugin", "TaskPluginParam"}) {
    text += site.slurm.value(key) + "\n";
  }
  return std::to_string(std::hash<std::string>()(text));
}

bool has_code(const Findings& findings, std::string_view code) {
  return std::ranges::find(findings, code, &Finding::code) != findings.end();
}

const Finding* first_fault(const Findings& findings, const NodeNotes& passed) {
  const auto fault = std::ranges::find_if(findings, [&](const Finding& finding) {
    return finding.severity == Severity::error &&
           (finding.code == kLeftovers || passed.contains(finding.code));
  });
  return fault == findings.end() ? nullptr : &*fault;
}

bool resume_if_mended(const Subject& subject, const CheckResult& result) {
  const auto reason = ask_drain_reason(subject.slurm_conf, result.node);
  if (!reason || !reason->ends_with(kSignature)) return false;
  if (has_code(result.findings, reason->substr(0, reason->find(':')))) return false;
  undrain(subject.slurm_conf, result.node);
  return true;
}

}  // namespace

Findings check_leftovers(const Site& site) {
  Findings findings;
  for (const Leftover& leftover : find_leftovers(site)) {
    if (leftover.pids.empty()) continue;
    Finding& finding = findings.emplace_back(Finding{
        kLeftovers, Finding::About::running_job, leftover_text(leftover), message("end those processes")});
    finding.file = site.node_line.line.file;
    finding.line = site.node_line.line.number;
  }
  return findings;
}

StateChange act_on_node_faults(const Subject& subject, const CheckResult& result, bool may_resume) {
  const Site& site = subject.site.value();
  const std::string fingerprint = config_fingerprint(site);
  NodeNotes passed = read_node_notes(site, kPassedTopic, fingerprint);
  StateChange change;
  if (const Finding* fault = first_fault(result.findings, passed)) {
    const std::string reason = formatted("{}: {}{}", fault->code, printable(fault->text), kSignature);
    change.drained = drain(subject.slurm_conf, site.node, reason);
  } else if (may_resume) {
    change.resumed = resume_if_mended(subject, result);
  }

  const std::size_t known = passed.size();
  for (const Explanation& entry : catalog()) {
    const bool is_found = has_code(result.findings, entry.code) || has_code(result.ignored, entry.code);
    if (entry.is_node_fault && !is_found) passed.emplace(entry.code, "passed");
  }
  if (passed.size() > known) write_node_notes(site, kPassedTopic, fingerprint, passed);
  return change;
}

}  // namespace pinfold
