#include "command/check/node_faults.h"

#include <algorithm>

#include "command/check/catalog.h"
#include "command/jobs/leftovers.h"
#include "command/slurmconf/essence.h"
#include "command/slurmctld/slurmctld.h"
#include "spool/notes.h"

namespace pinfold {
namespace {

constexpr const char* kPassedTopic = "passed";
constexpr const char* kReportedTopic = "reported";
constexpr const char* kAnyConfig = "any config";
constexpr const char* kLeftovers = "leftover-processes";
// It ends each reason, and so marks the drains that are this mode's to undo.
constexpr std::string_view kSignature = " (pinfold node-health)";

// Changes with anything in the config, or in the rules, that could make a healthy node fail a check.
std::string config_fingerprint(const ConfiguredNode& configured) {
  std::string text = formatted("{} {}", PINFOLD_VERSION, configured.config.release.version);
  for (const auto& [file, hash] : config_hashes(configured)) text += " " + hash;
  return text;
}

bool has_code(const Findings& findings, std::string_view code) {
  return std::ranges::find(findings, code, &Finding::code) != findings.end();
}

const Finding* first_fault(const Findings& findings, const Notes& passed) {
  const auto fault = std::ranges::find_if(findings, [&](const Finding& finding) {
    return finding.severity == Severity::error &&
           (finding.code == kLeftovers || passed.contains(finding.code));
  });
  return fault == findings.end() ? nullptr : &*fault;
}

void note_passed(const ConfiguredNode& configured, const CheckResult& result, Notes passed) {
  const std::size_t known = passed.size();
  for (const Explanation& entry : catalog()) {
    const bool is_found = has_code(result.findings, entry.code) || has_code(result.ignored, entry.code);
    if (entry.is_node_fault && !is_found) passed.emplace(entry.code, "passed");
  }
  if (passed.size() > known)
    write_notes(configured.spool(), kPassedTopic, config_fingerprint(configured), passed);
}

std::string reason_for(const Finding& fault) {
  return formatted("{}: {}", fault.code, printable(fault.text));
}

bool resume_if_mended(const TargetNode& target, const CheckResult& result) {
  const auto reason = ask_drain_reason(target.slurm_conf, result.node);
  if (!reason || !reason->ends_with(kSignature)) return false;
  if (has_code(result.findings, reason->substr(0, reason->find(':')))) return false;
  undrain(target.slurm_conf, result.node);
  return true;
}

}  // namespace

Findings check_leftovers(const ConfiguredNode& configured) {
  Findings findings;
  for (const Leftover& leftover : find_leftovers(configured)) {
    if (leftover.pids.empty()) continue;
    Finding& finding = findings.emplace_back(Finding{
        kLeftovers, Finding::About::running_job, leftover_text(leftover), message("end those processes")});
    finding.file = configured.node_line.line.file;
    finding.line = configured.node_line.line.number;
  }
  return findings;
}

StateChange act_on_node_faults(const TargetNode& target, const CheckResult& result, bool may_resume) {
  const ConfiguredNode& configured = target.configured.value();
  const Notes passed = read_notes(configured.spool(), kPassedTopic, config_fingerprint(configured));
  StateChange change;
  if (const Finding* fault = first_fault(result.findings, passed)) {
    change.drained =
        drain(target.slurm_conf, configured.node, formatted("{}{}", reason_for(*fault), kSignature));
  } else if (may_resume) {
    change.resumed = resume_if_mended(target, result);
  }
  note_passed(configured, result, passed);
  return change;
}

// Such a checker resumes the node once it hears of no fault. So one that was reported still counts after the
// config has changed, for as long as it lasts.
std::optional<std::string> report_node_fault(const ConfiguredNode& configured, const CheckResult& result) {
  const Notes passed = read_notes(configured.spool(), kPassedTopic, config_fingerprint(configured));
  const Notes reported = read_notes(configured.spool(), kReportedTopic, kAnyConfig);
  const Finding* fault = first_fault(result.findings, reported);
  if (fault == nullptr) fault = first_fault(result.findings, passed);
  Notes now;
  if (fault != nullptr) now.emplace(fault->code, "reported");
  try {
    if (now != reported) write_notes(configured.spool(), kReportedTopic, kAnyConfig, now);
    note_passed(configured, result, passed);
  } catch (const Error&) {
    if (fault == nullptr) throw;  // a full disk must not hide a fault
  }
  if (fault == nullptr) return std::nullopt;
  return reason_for(*fault);
}

}  // namespace pinfold
