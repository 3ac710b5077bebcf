#include "command/check/node_faults.h"

#include <sys/vfs.h>

#include "command/check/context.h"
#include "command/jobs/leftovers.h"
#include "command/slurmconf/essence.h"
#include "command/slurmctld/slurmctld.h"
#include "spool/notes.h"

namespace pinfold {
namespace {

constexpr const char* kPassedTopic = "passed";
constexpr const char* kHeldTopic = "held";
constexpr const char* kAnyConfig = "any config";
// It ends each reason, and so marks the drains that --resume may undo.
constexpr std::string_view kSignature = " (pinfold node-health)";

// Changes with anything in the config, or in the rules, that could make a healthy node fail a check.
std::string config_fingerprint(const ConfiguredNode& configured, const Waivers& waivers) {
  std::string text = formatted("{} {}", PINFOLD_VERSION, configured.config.release.version);
  for (const auto& [file, hash] : config_hashes(configured)) text += " " + hash;
  for (const auto& code : waivers.codes_in_file(configured.node)) text += " " + code;
  return text;
}

// A dataset of ZFS shrinks as others in its pool fill up, and any user can mount with FUSE.
bool users_can_shrink(const std::string& path) {
  constexpr long kZfs = 0x2fc12fc1;
  constexpr long kFuse = 0x65735546;
  struct statfs status {};
  return statfs(path.c_str(), &status) == 0 && (status.f_type == kZfs || status.f_type == kFuse);
}

// On cgroup v1 a job's owner can rename and make its cgroups, and a task epilog can outlive its step. An ssh
// session can join the extern step as that ends. All other leftovers take a slurmstepd that was killed.
void add_leftovers(const TargetNode& target, CheckResult& result) {
  for (const Leftover& leftover : find_leftovers(target.configured.value())) {
    result.undecided.insert(Code::leftover_processes);
    if (target.facts.cgroup_version != 2U || leftover.step == "extern") continue;
    result.findings.push_back(
        found_at({Code::leftover_processes, leftover_text(leftover), message("end those processes")},
                 target.configured->node_line.line));
  }
}

}  // namespace

NodeHealth judge_health(const TargetNode& target, CheckResult& result, const Waivers& waivers) {
  const ConfiguredNode& configured = target.configured.value();
  const Codes waived = waivers.codes_for(configured.node);
  add_leftovers(target, result);
  waive(result, waived);

  const std::string fingerprint = config_fingerprint(configured, waivers);
  const Notes passed_before = read_notes(configured.spool(), kPassedTopic, fingerprint);
  const Notes held_before = read_notes(configured.spool(), kHeldTopic, kAnyConfig);
  Notes passed = passed_before;
  Notes held;
  NodeHealth health;

  std::map<Code, std::string> open;  // the checks that have not passed, each with what to say of it
  std::set<Code> unexplained;
  for (const Finding& finding : result.findings) {
    if (!explanation_of(finding.code).is_node_fault) continue;
    const std::string name = code_name(finding.code);
    const std::string reason = formatted("{}: {}", name, printable(finding.text));
    open.emplace(finding.code, reason);
    if (finding.severity != Severity::error) continue;
    if (finding.code == Code::tmpdisk_too_high && users_can_shrink(configured.tmp_directory())) {
      health.not_drained.push_back(
          message("not drained for {}: users can change the size of that file system", name));
    } else if (passed.contains(name) || held_before.contains(name) ||
               finding.code == Code::leftover_processes) {
      held[name] = "held";
      if (!std::exchange(health.is_confirmed, true)) health.fault = reason;
    } else if (unexplained.insert(finding.code).second) {
      health.not_drained.push_back(
          message("not drained for {}: no earlier run passed this check under the present config, so the "
                  "cause may be in a file that all nodes share",
                  name));
    }
  }
  for (const Code code : result.undecided) {
    if (waived.contains(code_name(code))) continue;
    open.emplace(code, message("{}: this fault cannot be ruled out now", code_name(code)));
  }

  // An upgrade, or a boot without the spool, loses the notes. slurmctld still knows why the node is drained.
  std::string drain_reason;
  if (!health.fault && !open.empty())
    drain_reason = ask_drain_reason(target.slurm_conf, configured.node).value_or("");
  for (const auto& [code, reason] : open) {
    const std::string name = code_name(code);
    if (held_before.contains(name)) held[name] = "held";
    const bool holds = held.contains(name) || drain_reason.find(name + ": ") != std::string::npos;
    if (holds && !health.fault) health.fault = reason;
  }

  for (const Explanation& entry : catalog()) {
    const bool has_passed =
        entry.is_node_fault && !open.contains(entry.code) && !waived.contains(code_name(entry.code));
    if (has_passed) passed.emplace(entry.name, "passed");
  }
  try {
    if (held != held_before) write_notes(configured.spool(), kHeldTopic, kAnyConfig, held);
    if (passed != passed_before) write_notes(configured.spool(), kPassedTopic, fingerprint, passed);
  } catch (const Error&) {
    if (!health.fault) throw;  // a full disk must not hide a fault
  }
  return health;
}

void drain_or_resume(const TargetNode& target, NodeHealth& health, bool may_resume) {
  const std::string& node = target.configured.value().node;
  if (health.is_confirmed)
    health.drained = drain(target.slurm_conf, node, formatted("{}{}", *health.fault, kSignature));
  if (health.fault || !may_resume) return;
  health.resumed = ask_drain_reason(target.slurm_conf, node).value_or("").ends_with(kSignature);
  if (health.resumed) undrain(target.slurm_conf, node);
}

}  // namespace pinfold
